//! A message's JSON with its placeholders found, ready to be filled in for any user.
//!
//! There is no logic in it, and values are never looked into, so filling in cannot fail.

use std::ops::Range;

use itertools::Itertools;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Field;
use super::content::MAX_BYTES;
use super::personal::Spelling;
use super::{Content, Personalization, Values};
use crate::{Excerpt, Invalid, ListId, json};

pub struct Template {
    pub list: ListId,
    json: Vec<u8>,
    /// In the order that they have in `json`.
    slots: Vec<Slot>,
    /// For each of the list's fields.
    defaults: Vec<String>,
}

struct Slot {
    place: Range<usize>,
    field: usize,
    spelling: Spelling,
}

/// The strings that may have placeholders, as they stand in the JSON.
#[derive(Deserialize)]
struct Texts<'a> {
    #[serde(borrow)]
    text: Option<&'a RawValue>,
    title: Option<&'a RawValue>,
    url: Option<&'a RawValue>,
    image_url: Option<&'a RawValue>,
}

impl Template {
    /// Refuses content that could not be shown to someone.
    pub fn check(content: &Content, personalization: &Personalization) -> Result<Self, Invalid> {
        let template = Self::parse(json::to_vec(content), personalization)?;
        let longest = |&Slot {
                           field, spelling, ..
                       }: &Slot| {
            spelling
                .len(&template.defaults[field])
                .max(personalization.fields[field].longest(spelling))
        };
        let mut size = content.size();
        for slot in &template.slots {
            size = size - slot.place.len() + longest(slot);
        }
        if size > MAX_BYTES {
            let detail = format_args!(
                "with its longest values the message takes {size} bytes, and the limit is 64 KiB: \
                 shorten the text, or use fewer placeholders"
            );
            return Err(Invalid::field("parts", detail).with_code(Content::TOO_LARGE));
        }
        let with_defaults: Content = json::parse(&template.fill(None))?;
        with_defaults.validate().map_err(|why| Invalid {
            detail: format!("with the defaults filled in, {why}"),
            ..why
        })?;
        Ok(template)
    }

    /// Takes [`Content`] as it is stored.
    pub fn parse(json: Vec<u8>, personalization: &Personalization) -> Result<Self, Invalid> {
        #[derive(Deserialize)]
        struct Message<'a> {
            #[serde(borrow)]
            parts: Vec<Texts<'a>>,
        }
        let Message { parts } = serde_json::from_slice(&json).map_err(Invalid::new)?;
        let mut slots = Vec::new();
        for (
            index,
            Texts {
                text,
                title,
                url,
                image_url,
            },
        ) in parts.into_iter().enumerate()
        {
            for (name, raw) in [
                ("text", text),
                ("title", title),
                ("url", url),
                ("image_url", image_url),
            ] {
                let Some(raw) = raw.map(RawValue::get) else {
                    continue;
                };
                let start = raw.as_ptr().addr() - json.as_ptr().addr();
                let found = find_slots(raw, start, name.ends_with("url"), personalization);
                slots.extend(
                    found.map_err(|why| {
                        Invalid::field(format_args!("parts[{index}].{name}"), why)
                    })?,
                );
            }
        }
        slots.sort_unstable_by_key(|slot| slot.place.start);
        let Personalization {
            list,
            defaults,
            fields,
            ..
        } = personalization;
        let defaults = fields
            .iter()
            .map(|field| defaults.get(&field.name).cloned().unwrap_or_default());
        Ok(Self {
            list: *list,
            json,
            slots,
            defaults: defaults.collect(),
        })
    }

    /// The content's JSON for a user. One who is not on the list has no values.
    pub fn fill(&self, values: Option<&Values>) -> Vec<u8> {
        let mut filled = Vec::with_capacity(self.json.len() + 100);
        let mut copied = 0;
        for Slot {
            place,
            field,
            spelling,
        } in &self.slots
        {
            let value = values
                .and_then(|values| values.0.get(*field))
                .filter(|value| !value.is_empty());
            filled.extend(&self.json[copied..place.start]);
            spelling.write(value.unwrap_or(&self.defaults[*field]), &mut filled);
            copied = place.end;
        }
        filled.extend(&self.json[copied..]);
        filled
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        self.json.len()
            + size_of_val(&*self.slots)
            + self.defaults.iter().map(String::len).sum::<usize>()
    }
}

/// In a quoted JSON string that begins at `start`. Nothing in a placeholder is ever escaped there.
fn find_slots(
    quoted: &str,
    start: usize,
    is_url: bool,
    Personalization {
        defaults,
        fields,
        follows_links,
        ..
    }: &Personalization,
) -> Result<Vec<Slot>, String> {
    let index_of = |name: &str| {
        fields
            .iter()
            .position(|field| field.name.as_str() == name.trim())
    };
    let mut slots = Vec::new();
    for (open, _) in quoted
        .match_indices('{')
        .filter(|&(at, _)| quoted[at..].starts_with("{{"))
    {
        let rest = &quoted[open + 2..];
        let (name, after) = rest.split_at(rest.find(['{', '}']).unwrap_or(rest.len()));
        if !after.starts_with("}}") {
            let mut words = name
                .trim()
                .split(|character: char| !character.is_alphanumeric() && character != '_');
            if let Some(name) = words.next().filter(|word| index_of(word).is_some()) {
                return Err(format!("a placeholder is not closed: write {{{{{name}}}}}"));
            }
            continue;
        }
        let field = index_of(name).ok_or_else(|| no_column(name, fields))?;
        let name = &fields[field].name;
        if !defaults.contains_key(name) {
            return Err(format!(
                "{{{{{name}}}}} has no default, for those who have no value: add {name} to \
                 personalize.defaults"
            ));
        }
        let end = quoted.len() - after.len() + 2;
        let is_whole = open == 1 && end == quoted.len() - 1;
        let is_encoded = match (is_url, follows_links) {
            (true, true) => open > 1,
            (true, false) => !is_whole,
            (false, true) => ends_in_a_query(&quoted[..open]),
            (false, false) => false,
        };
        let spelling = if is_encoded {
            Spelling::Encoded
        } else {
            Spelling::AsTyped
        };
        slots.push(Slot {
            place: start + open..start + end,
            field,
            spelling,
        });
    }
    Ok(slots)
}

/// Whether a text, as it stands in JSON, breaks off within the query of a link.
fn ends_in_a_query(text: &str) -> bool {
    const LONGEST_LINK: usize = 2000;
    let text = &text[text.ceil_char_boundary(text.len().saturating_sub(LONGEST_LINK))..];
    let is_break = |letter: char| letter.is_whitespace() || "\\\"<>".contains(letter);
    let word = text.rsplit(is_break).next().unwrap_or_default();
    word.rsplit_once('?').is_some_and(|(address, query)| {
        let has_no_scheme =
            address.contains('/') || address.contains("www.") || address.ends_with("}}");
        let is_link = address.contains("://") || (has_no_scheme && query.contains('='));
        // Text in some scripts follows a link with no space between.
        let is_in_the_query = query.is_ascii() || query.ends_with('=');
        is_link && is_in_the_query && !query.contains(')')
    })
}

fn no_column(placeholder: &str, fields: &[Field]) -> String {
    let name = Excerpt(placeholder.trim());
    let kept = fields
        .iter()
        .map(|field| format!("{{{{{}}}}}", field.name))
        .join(", ");
    let or_use = if kept.is_empty() {
        kept
    } else {
        format!(", or write one of {kept}")
    };
    if fields.iter().any(Field::is_open) {
        return format!(
            "the placeholder {name} has no default: add it to personalize.defaults{or_use}"
        );
    }
    format!("the list keeps no column {name}: upload it again with that column in ?keep={or_use}")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::{Value, json};

    use super::super::{Field, respell};
    use super::*;

    /// With the columns `name` and `coupon`, and a default for the first alone.
    fn template(part: Value, name: &str) -> Result<Template, Invalid> {
        let content = json!({"sender_id": 1, "recommended_account": false, "biz_code": "{{name}}", "parts": [part]});
        let option = json!({"list": ListId::generate(), "defaults": {"name": "you all"}});
        let mut fields = ["name", "coupon"]
            .map(|it| Field::new(it.parse().unwrap()))
            .to_vec();
        fields[0].count(name);
        let personalization = {
            let super::super::Personalize { list, defaults } =
                serde_json::from_value(option).unwrap();
            Personalization::new(list.unwrap(), defaults, fields)
        };
        let mut content: Content = json::parse(&json::to_vec(&content)).unwrap();
        respell(&mut content.parts, &personalization)?;
        Template::check(&content, &personalization)
    }

    fn shown(part: Value, name: &str) -> Value {
        let filled = template(part, name)
            .unwrap()
            .fill(Some(&Values(vec![name.to_owned()])));
        let mut content: Value = serde_json::from_slice(&filled).unwrap();
        assert_eq!(content["biz_code"], "{{name}}");
        content["parts"][0].take()
    }

    fn text(text: &str) -> Value {
        json!({"type": "text", "text": text})
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_value_is_text(value in r#"(\{\{name\}\}|[\\"\n\x00%&/ ]|\PC){1,8}"#, around in r#"[\\"\n}é]{0,4}"#) {
            let part = json!({
                "type": "rich", "title": format!("{around}{{{{ name }}}}{around}"),
                "url": "https://a/?b={{name}}", "image_url": "{{name}}", "data": {"text": "{{name}}"},
            });
            let part = shown(part, &value);
            prop_assert_eq!(&part["title"], &format!("{around}{value}{around}"));
            prop_assert_eq!(&part["image_url"], &value);
            prop_assert_eq!(&part["data"]["text"], "{{name}}");
            let encoded = part["url"].as_str().unwrap().strip_prefix("https://a/?b=").unwrap();
            prop_assert!(encoded.bytes().all(|it| it.is_ascii_alphanumeric() || b"%-._~".contains(&it)));
            prop_assert_eq!(percent_encoding::percent_decode_str(encoded).decode_utf8().unwrap(), value);
        }
    }

    #[test]
    fn other_braces_stay_and_a_blank_gets_the_default() {
        assert_eq!(
            shown(text("{a} {{ {{{name}}}{{name}} }}"), "")["text"],
            "{a} {{ {you all}you all }}"
        );
    }

    #[test]
    fn f11_f12_f14_a_value_is_spelled_for_its_place() {
        let url =
            |url: &str, value| shown(json!({"type": "link", "url": url}), value)["url"].take();
        assert_eq!(
            url("{{name}}/offers", "https://example.com"),
            "https://example.com/offers"
        );
        assert_eq!(
            url("https://a/?c=%7B%7bname%7D%7D", "a&b c"),
            "https://a/?c=a%26b%20c"
        );
        for (typed, filled) in [
            (
                "See https://a/?c={{name}}&d={{name}} {{name}}",
                "See https://a/?c=a%26b&d=a%26b a&b",
            ),
            (
                "www.a.com?c=%7B%7BName%7D%7D\n{{name}}",
                "www.a.com?c=a%26b\na&b",
            ),
            ("https://a/?c=1，{{name}}", "https://a/?c=1，a&b"),
            ("Yes/no?{{name}} [name] {{ Name }}", "Yes/no?a&b [name] a&b"),
            (
                "[name](https://a/%7B%7Bother%7D%7D) 50% {coupon}",
                "[name](https://a/%7B%7Bother%7D%7D) 50% {coupon}",
            ),
        ] {
            assert_eq!(shown(text(typed), "a&b")["text"], filled);
        }
    }

    #[test]
    fn a_broadcast_of_the_previous_release_reads_as_it_did() {
        let field =
            json!({"name": "name", "blanks": 0, "longest_as_typed": 3, "longest_encoded": 5});
        let stored =
            json!({"list": ListId::generate(), "defaults": {"name": "a&b"}, "fields": [field]});
        let content = br#"{"parts":[{"text":"https://a/?c={{name}}","url":"{{name}}/x"}]}"#;
        let template = Template::parse(content.to_vec(), &serde_json::from_value(stored).unwrap());
        assert_eq!(
            template.unwrap().fill(None),
            br#"{"parts":[{"text":"https://a/?c=a&b","url":"a%26b/x"}]}"#
        );
    }

    #[test]
    fn a_mistake_names_its_fix() {
        for (mistake, fix) in [
            ("Hi {{nmae}}", "or write one of {{name}}, {{coupon}}"),
            ("{{coupon}}", "add coupon to personalize.defaults"),
            ("Hi {{name}, hello", "write {{name}}"),
            ("Hi {name}", "write {{name}}"),
            ("Hi [NAME]", "write {{name}}"),
            ("Hi ｛｛name｝｝", "write {{name}}"),
            ("Hi {{{name}}}", "write {{name}}"),
            ("Hi *|NAME|*", "write {{name}}"),
            ("{{#name}}", "keeps no column"),
            (&"{{name}}".repeat(65), "shorten the text"),
        ] {
            let refusal = template(text(mistake), &"x".repeat(1024)).err().unwrap();
            assert!(refusal.detail.contains(fix), "{refusal}");
        }
        assert!(template(text(&"{{name}}".repeat(63)), &"x".repeat(1024)).is_ok());
    }
}
