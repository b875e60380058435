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
        let cause = wrapping(bytes).map_or_else(|| error.to_string(), str::to_owned);
        return Err(Invalid::new(format_args!("this is not JSON: {cause}")).with_code(MALFORMED));
    }
    if !is_object {
        return Err(Invalid::new("send a JSON object"));
    }
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(bytes))
        .map_err(|error| blame(error.path(), error.inner()))
}

/// What stands between these bytes and JSON, where their start gives it away.
fn wrapping(bytes: &[u8]) -> Option<&'static str> {
    Some(match bytes {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [b'{', 0, ..] | [0, b'{', ..] => {
            "it is UTF-16, so send it as UTF-8"
        }
        [0, _, _, _, _, _, ..] => {
            "it begins with a schema registry's five-byte prefix, so produce it with a plain string \
             or JSON serializer"
        }
        [0xef, 0xbb, 0xbf, ..] => "it begins with a byte order mark, so save it without one",
        [0x1f, 0x8b, ..] => "it is packed with gzip, which only routes that take a file accept",
        _ => return None,
    })
}

/// What is wrong with a string, where serde_json's message about it says little.
pub fn broken_text(error: &dyn std::error::Error) -> Option<String> {
    const HALF_A_PAIR: &str = "the text has half of a surrogate pair, such as \\ud83d alone, as \
                               when it is cut in the middle of an emoji: cut it between characters";
    const CAUSES: [(&str, &str); 3] = [
        ("unexpected end of hex escape", HALF_A_PAIR),
        ("lone leading surrogate in hex escape", HALF_A_PAIR),
        (
            "invalid unicode code point",
            "the text is not UTF-8, or is cut inside a character",
        ),
    ];
    let message = error.to_string();
    let explained = |(symptom, cause)| Some(format!("{cause},{}", message.strip_prefix(symptom)?));
    CAUSES.into_iter().find_map(explained)
}

/// Turns a serde error into one that names its field.
pub fn blame(path: &serde_path_to_error::Path, error: &dyn std::error::Error) -> Invalid {
    let message = broken_text(error).unwrap_or_else(|| error.to_string());
    let missing = message
        .strip_prefix("missing field `")
        .and_then(|rest| rest.split('`').next());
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

/// For `deserialize_with` on an `Option<Option<T>>`: null differs from absent.
pub fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    field: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(field).map(Some)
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
    fn f9_a_refusal_names_the_cause() {
        type Texts = std::collections::BTreeMap<String, String>;
        for (json, cause) in [
            (
                &br#"{"text": "cut \ud83d"}"#[..],
                "half of a surrogate pair",
            ),
            (
                br#"{"text": "\ud83d and more"}"#,
                "half of a surrogate pair",
            ),
            (br#"{"text": "\ud83d\ud83d"}"#, "half of a surrogate pair"),
            (br#"{"text": "\ude00"}"#, "half of a surrogate pair"),
            (b"{\"text\": \"Ren\xe9\"}", "not UTF-8"),
            (b"\0\0\0\0\x2a{}", "schema registry"),
            (b"\xef\xbb\xbf{}", "byte order mark"),
            (b"\xff\xfe{\0}\0", "UTF-16"),
            (b"\0{\0 \0}", "UTF-16"),
            (b"\x1f\x8b\x08", "gzip"),
        ] {
            let detail = parse::<Texts>(json).unwrap_err().detail;
            assert!(
                detail.contains(cause),
                "{} gave {detail}",
                json.escape_ascii()
            );
        }
    }

    #[test]
    fn only_broken_syntax_is_malformed() {
        let code = |text: &str| parse::<Outer>(text.as_bytes()).unwrap_err().code;
        assert_eq!(code(r#"{"rows": 1"#), MALFORMED);
        assert_eq!(code(r#"{"rows": []} x"#), MALFORMED);
        assert_eq!(code("[[]]"), "invalid");
        assert_eq!(
            code(&(r#"{"rows":["#.repeat(999) + &"]}".repeat(999))),
            "invalid"
        );
    }
}
