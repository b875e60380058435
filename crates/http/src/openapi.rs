//! What every OpenAPI document says besides its routes.

use serde_json::{Value, json};
use utoipa::PartialSchema;
use utoipa::openapi::OpenApi;

use crate::Problem;

/// The finished document, with the key scheme and the errors that any route can give.
pub fn describe(openapi: &OpenApi) -> Value {
    let mut document = json!(openapi);
    document["info"]["license"] = json!({"name": "MIT", "identifier": "MIT"});
    document["components"]["securitySchemes"] =
        json!({"key": {"type": "http", "scheme": "bearer"}});
    document["components"]["schemas"]["Problem"] = json!(Problem::schema());
    let problem = |description: &str| {
        let schema = json!({"$ref": "#/components/schemas/Problem"});
        json!({"description": description, "content": {"application/problem+json": {"schema": schema}}})
    };
    let paths = document["paths"].as_object_mut().into_iter().flat_map(|it| it.values_mut());
    for operation in paths.filter_map(Value::as_object_mut).flat_map(|it| it.values_mut()) {
        operation["responses"]["4XX"] = problem("Refused: `detail` says what to change");
        operation["responses"]["5XX"] = problem("Try again, after `Retry-After` seconds");
    }
    open_for_growth(&mut document);
    document
}

/// Replies may gain states, kinds and part types, so no schema closes those lists.
fn open_for_growth(document: &mut Value) {
    let schemas = document["components"]["schemas"].as_object_mut();
    for schema in
        schemas.into_iter().flat_map(|it| it.values_mut()).filter_map(Value::as_object_mut)
    {
        if let Some(known) = schema.remove("enum") {
            schema.insert("examples".to_owned(), known);
        }
        // A part is closed in requests, but the same schema describes it in replies.
        if schema.get("properties").is_some_and(|it| it.get("strong_notify_until").is_some()) {
            schema.remove("additionalProperties");
        }
    }
}
