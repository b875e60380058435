//! `/docs`: the OpenAPI document as one page, with no script and nothing to fetch.

use itertools::Itertools;
use serde_json::Value;

const STYLE: &str = "body{font:16px/1.5 system-ui,sans-serif;max-width:58rem;margin:2rem auto;\
    padding:0 1rem;color-scheme:light dark}h3{margin-top:2.5rem;border-top:1px solid #8884;\
    padding-top:1rem}td{padding:.2rem 1rem .2rem 0;vertical-align:top}code,h3{font-family:\
    ui-monospace,monospace}a{color:#36c}";

pub fn render(document: &Value) -> String {
    let operations = || {
        entries(&document["paths"]).flat_map(|(path, item)| {
            let title = move |method: &str| escape(&format!("{} {path}", method.to_uppercase()));
            entries(item).map(move |(method, operation)| (title(method), operation))
        })
    };
    let index = table(operations().map(|(title, operation)| {
        [format!("<a href=\"#{title}\"><code>{title}</code></a>"), prose(&operation["summary"])]
    }));
    let routes = operations().map(|(title, it)| operation(&title, it)).join("");
    let schemas = entries(&document["components"]["schemas"]).map(|(name, schema)| {
        let (name, about) = (escape(name), prose(&schema["description"]));
        format!("<h3 id=\"{name}\">{name}</h3><p>{about}</p>{}", shape(schema))
    });
    format!(
        "<!doctype html><html lang=en><meta charset=utf-8><title>{title}</title>\
         <style>{STYLE}</style><h1>{title}</h1><p>{about}</p><p>Send <code>Authorization: Bearer \
         KEY</code>. For programs: <a href=openapi.json>openapi.json</a>.</p>{index}\
         <h2>Routes</h2>{routes}<h2>Schemas</h2>{schemas}",
        title = prose(&document["info"]["title"]),
        about = prose(&document["info"]["description"]),
        schemas = schemas.format(""),
    )
}

fn operation(title: &str, operation: &Value) -> String {
    let scopes =
        items(&operation["security"]).flat_map(|it| items(&it["key"])).map(prose).join(" or ");
    let body = |content: &Value| {
        let forms = entries(content);
        forms.map(|(media, it)| format!("{} as {}", shape(&it["schema"]), escape(media))).join(", ")
    };
    let parameters = items(&operation["parameters"]).map(|it| {
        let name = format!("<code>{}</code> in {}", prose(&it["name"]), prose(&it["in"]));
        [name, shape(&it["schema"]), prose(&it["description"])]
    });
    let request = operation.get("requestBody").into_iter();
    let request =
        request.map(|it| ["Body".to_owned(), body(&it["content"]), prose(&it["description"])]);
    let replies = entries(&operation["responses"])
        .map(|(status, it)| [escape(status), body(&it["content"]), prose(&it["description"])]);
    format!(
        "<h3 id=\"{title}\">{title}</h3><p><b>{}</b> {}</p><p>Scope: {scopes}</p>{}",
        prose(&operation["summary"]),
        prose(&operation["description"]),
        table(parameters.chain(request).chain(replies)),
    )
}

fn shape(schema: &Value) -> String {
    let joined = |key, word| schema.get(key).map(|all| items(all).map(shape).join(word));
    if let Some(name) = schema["$ref"].as_str().and_then(|it| it.rsplit('/').next()) {
        format!("<a href=\"#{0}\">{0}</a>", escape(name))
    } else if let Some(text) = joined("oneOf", " or ").or_else(|| joined("allOf", " with ")) {
        text
    } else if let Some(item) = schema.get("items") {
        format!("array of {}", shape(item))
    } else if let Some(properties) = schema.get("properties") {
        table(entries(properties).map(|(name, field)| {
            let required = items(&schema["required"]).any(|it| it == name);
            let name = format!("<code>{}</code>{}", escape(name), if required { "" } else { "?" });
            [name, shape(field), prose(&field["description"])]
        }))
    } else if let Some(values) = schema.get("enum").or(schema.get("examples")) {
        items(values).map(|it| format!("<code>{}</code>", prose(it))).join(", ")
    } else {
        items(&schema["type"]).chain([&schema["type"]]).filter_map(Value::as_str).join(" or ")
    }
}

fn table<const N: usize>(rows: impl Iterator<Item = [String; N]>) -> String {
    let rows = rows.map(|cells| format!("<tr><td>{}", cells.join("<td>")));
    format!("<table>{}</table>", rows.format(""))
}

/// Text, with what stands between backticks as code.
fn prose(text: &Value) -> String {
    let pieces = text.as_str().unwrap_or_default().split('`').map(escape).enumerate();
    pieces.map(|(i, it)| if i % 2 == 0 { it } else { format!("<code>{it}</code>") }).collect()
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;")
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}
