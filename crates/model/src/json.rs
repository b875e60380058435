//! The one JSON parser for request bodies and Kafka records.

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize};

use crate::Invalid;

/// The largest JSON body or Kafka record.
pub const MAX_BYTES: usize = 4 << 20;

/// The code of an [`Invalid`] whose input is not JSON at all.
pub const MALFORMED: &str = "malformed_json";

/// Parses a JSON object, and names the field at fault if it has the wrong shape.
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Invalid> {
    // serde would also take a struct from an array of its fields.
    let is_object = bytes.trim_ascii_start().starts_with(b"{");
    if is_object && let Ok(value) = serde_json::from_slice(bytes) {
        return Ok(value);
    }
    if let Err(error) = serde_json::from_slice::<IgnoredAny>(bytes) {
        return Err(Invalid::new(format_args!("this is not JSON: {error}")).with_code(MALFORMED));
    }
    if !is_object {
        return Err(Invalid::new("send a JSON object"));
    }
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(bytes))
        .map_err(|error| blame(error.path(), error.inner()))
}

/// Turns a serde error into one that names its field.
pub fn blame(path: &serde_path_to_error::Path, error: &dyn std::error::Error) -> Invalid {
    let message = error.to_string();
    let missing = message.strip_prefix("missing field `").and_then(|rest| rest.split('`').next());
    match (path.iter().next(), missing) {
        (None, None) => Invalid::new(&message),
        (None, Some(name)) => Invalid::field(name, &message),
        (Some(_), None) => Invalid::field(path, &message),
        (Some(_), Some(name)) => Invalid::field(format_args!("{path}.{name}"), &message),
    }
}

/// Serializes one of Fanfare's own types, none of which has a way to fail.
pub fn to_vec(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("Fanfare's types have string keys and finite numbers")
}

/// For `deserialize_with`: null means absent.
pub fn null_as_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Outer {
        #[serde(rename = "rows")]
        _rows: Vec<Outer>,
    }

    #[test]
    fn errors_name_the_field() {
        let field = |text: &str| parse::<Outer>(text.as_bytes()).unwrap_err().field;
        assert_eq!(field("{}").unwrap(), "rows");
        assert_eq!(field(r#"{"rows": [{}]}"#).unwrap(), "rows[0].rows");
        assert_eq!(field(r#"{"rows": [], "typo": 1}"#).unwrap(), "typo");
    }

    #[test]
    fn only_broken_syntax_is_malformed() {
        let code = |text: &str| parse::<Outer>(text.as_bytes()).unwrap_err().code;
        assert_eq!(code(r#"{"rows": 1"#), MALFORMED);
        assert_eq!(code(r#"{"rows": []} x"#), MALFORMED);
        assert_eq!(code("[[]]"), "invalid");
        assert_eq!(code(&(r#"{"rows":["#.repeat(999) + &"]}".repeat(999))), "invalid");
    }
}
