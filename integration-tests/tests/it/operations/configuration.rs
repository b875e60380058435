//! docs/reference/configuration.md is written from the binaries' own help.

use std::collections::BTreeMap;

use fanfare_testkit::Build;

use super::*;
use crate::schemas::assert_committed;

const INTRODUCTION: &str = "\
# Configuration

Every setting is a flag, and a variable of the environment; the flag wins. Durations are written like
`250ms`, `30s` or `7d`. A secret may be given as `file:PATH`, which is read at start-up.
[Secure connections](../operations/servers.md#secure-connections) has examples for TLS and SASL.

`make schemas` writes this page from the programs' `--help`.
";

/// The text of `[name: text]`, taken out of `help`.
fn take(help: &mut String, name: &str) -> Option<String> {
    let start = help.find(&format!(" [{name}: "))?;
    let note: String = help
        .drain(start..=start + help[start..].find(']')?)
        .collect();
    Some(note[name.len() + 4..note.len() - 1].to_owned())
}

#[test]
fn the_page_matches_the_flags() {
    let mut sections = BTreeMap::<String, BTreeMap<String, Vec<&str>>>::new();
    let [dm, counters, likes, planner, writer] = SERVICES;
    for program in [dm, planner, writer, counters, likes, "fanfare migrate"] {
        let mut words = program.split(' ');
        let (help, _) = run(Command::new(Build::Today.binary(words.next().unwrap()))
            .args(words)
            .arg("-h")
            .env_clear()
            .env("COLUMNS", "9999"));
        let mut section = String::new();
        for line in help.lines() {
            if let Some(heading) = line.strip_suffix(':').filter(|_| !line.starts_with(' ')) {
                section = heading.replace("Options", program);
            }
            let Some((flag, text)) = line.trim().split_once("  ") else {
                continue;
            };
            let mut text = text.trim().replace('|', "\\|");
            let Some(variable) = take(&mut text, "env") else {
                continue;
            };
            let default = take(&mut text, "default")
                .map(|it| format!("`{it}`"))
                .unwrap_or_default();
            let (flag, variable) = (
                flag.split(' ').next().unwrap(),
                variable.trim_end_matches('='),
            );
            let row = format!("| `{flag}`<br>`{variable}` | {default} | {text} |");
            sections
                .entry(section.clone())
                .or_default()
                .entry(row)
                .or_default()
                .push(program);
        }
    }
    assert!(sections.len() > 5);
    let mut page = INTRODUCTION.to_owned();
    for (section, rows) in sections {
        let programs = rows.values().next().unwrap();
        assert!(
            rows.values().all(|it| it == programs),
            "the flags under {section} differ between programs"
        );
        page += &format!(
            "\n## {section}\n\nFor {}.\n\n| Setting | Default | |\n|---|---|---|\n",
            programs.join(", ")
        );
        page.extend(rows.keys().map(|row| format!("{row}\n")));
    }
    assert_committed("docs/reference/configuration.md", &page);
}
