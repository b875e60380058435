//! All that a device may call. A route that is not here does not exist on their port.

use axum::http::Method;
use serde_json::{Map, Value, json};

/// What a token must allow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Inbox,
    Send,
    /// `inbox` is enough if the route's `{user}` is the token's own.
    SendUnlessOwn,
}

/// Which of a user's rates a call counts against, besides that of all their requests.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cost {
    Light,
    Write,
}

pub struct Route {
    method: Method,
    path: &'static str,
    pub need: Need,
    pub cost: Cost,
}

const fn route(method: Method, path: &'static str, need: Need, cost: Cost) -> Route {
    Route {
        method,
        path,
        need,
        cost,
    }
}

#[rustfmt::skip]
static ROUTES: &[Route] = {
    use {Cost::*, Need::*};
    &[
        route(Method::GET,    "/v1/users/{id}/sync", Inbox, Light),
        route(Method::GET,    "/v1/users/{id}/stream", Inbox, Light),
        route(Method::GET,    "/v1/users/{id}/unread", Inbox, Light),
        route(Method::GET,    "/v1/users/{id}/groups", Inbox, Light),
        route(Method::GET,    "/v1/users/{id}/preferences", Inbox, Light),
        route(Method::PUT,    "/v1/users/{id}/preferences", Inbox, Write),
        route(Method::POST,   "/v1/users/{id}/reports", Inbox, Write),
        route(Method::GET,    "/v1/users/{id}/blocks", Inbox, Light),
        route(Method::GET,    "/v1/users/{id}/blocks/{sender}", Inbox, Light),
        route(Method::PUT,    "/v1/users/{id}/blocks/{sender}", Inbox, Write),
        route(Method::DELETE, "/v1/users/{id}/blocks/{sender}", Inbox, Write),
        route(Method::GET,    "/v1/users/{id}/opt-outs", Inbox, Light),
        route(Method::PUT,    "/v1/users/{id}/opt-outs/{category}", Inbox, Write),
        route(Method::DELETE, "/v1/users/{id}/opt-outs/{category}", Inbox, Write),
        route(Method::GET,    "/v1/users/{id}/conversations", Inbox, Light),
        route(Method::GET,    "/v1/users/{id}/conversations/{peer}", Inbox, Light),
        route(Method::PATCH,  "/v1/users/{id}/conversations/{peer}", Inbox, Write),
        route(Method::DELETE, "/v1/users/{id}/conversations/{peer}", Inbox, Write),
        route(Method::GET,    "/v1/users/{id}/conversations/{peer}/messages", Inbox, Light),
        route(Method::POST,   "/v1/users/{id}/conversations/{peer}/read", Inbox, Light),
        route(Method::POST,   "/v1/users/{id}/conversations/{peer}/typing", Send, Write),
        route(Method::GET,    "/v1/users/{id}/messages/{message}", Inbox, Light),
        route(Method::DELETE, "/v1/users/{id}/messages/{message}", Inbox, Write),
        route(Method::POST,   "/v1/users/{id}/messages/{message}/click", Inbox, Light),
        route(Method::PATCH,  "/v1/users/{id}/messages/{message}", Send, Write),
        route(Method::POST,   "/v1/users/{id}/messages/{message}/recall", Send, Write),
        route(Method::PUT,    "/v1/users/{id}/messages/{message}/reaction", Send, Write),
        route(Method::DELETE, "/v1/users/{id}/messages/{message}/reaction", Send, Write),
        route(Method::POST,   "/v1/messages", Send, Write),
        route(Method::POST,   "/v1/groups", Send, Write),
        route(Method::GET,    "/v1/groups/{id}", Inbox, Light),
        route(Method::PATCH,  "/v1/groups/{id}", Send, Write),
        route(Method::DELETE, "/v1/groups/{id}", Send, Write),
        route(Method::PUT,    "/v1/groups/{id}/members/{user}", Send, Write),
        route(Method::DELETE, "/v1/groups/{id}/members/{user}", SendUnlessOwn, Write),
    ]
};

/// `path` is as the router has it, with its parameters' names.
pub fn find(method: &Method, path: &str) -> Option<&'static Route> {
    ROUTES
        .iter()
        .find(|route| route.path == path && route.method == method)
}

impl Route {
    /// What `requested` has in the place of the parameter that ends `prefix`, if this route begins so.
    pub fn parameter<'a>(&self, prefix: &str, requested: &'a str) -> Option<&'a str> {
        self.path.strip_prefix(prefix)?;
        requested.split('/').nth(prefix.matches('/').count())
    }
}

/// Cuts the first port's OpenAPI document down to these routes.
pub fn describe(mut document: Value) -> Value {
    let mut paths = Value::Object(Map::new());
    for Route {
        method, path, need, ..
    } in ROUTES
    {
        let method = method.as_str().to_lowercase();
        let mut operation = document["paths"][path][&method].take();
        operation["security"] =
            json!([{"token": [if *need == Need::Send { "send" } else { "inbox" }]}]);
        if let Some(parameters) = operation
            .get_mut("parameters")
            .and_then(Value::as_array_mut)
        {
            parameters
                .retain(|parameter| parameter["name"] != "Prefer" && parameter["name"] != "by");
        }
        paths[path][method] = operation;
    }
    document["paths"] = paths;
    document["info"]["title"] = json!("Fanfare for devices");
    document["info"]["description"] =
        json!("One user's inbox and chat, with a token that their product has signed.");
    document["components"]["securitySchemes"] =
        json!({"token": {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"}});
    drop_unused_schemas(&mut document);
    document
}

/// Keeps those that the routes lead to.
fn drop_unused_schemas(document: &mut Value) {
    let (mut all, mut used) = (document["components"]["schemas"].take(), Map::new());
    let mut unread = vec![document["paths"].to_string()];
    while let Some(text) = unread.pop() {
        let references = text.split("#/components/schemas/").skip(1);
        for name in references.filter_map(|rest| rest.split('"').next()) {
            if !used.contains_key(name) {
                unread.push(all[name].to_string());
                used.insert(name.to_owned(), all[name].take());
            }
        }
    }
    used.sort_keys();
    document["components"]["schemas"] = used.into();
}
