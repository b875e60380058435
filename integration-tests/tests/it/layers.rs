//! The code keeps to the layers in docs/architecture.md.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use fanfare_testkit::repository;
use itertools::Itertools;
use syn::visit::{self, Visit};
use syn::{ItemMod, ItemUse, UseTree};

const VOCABULARY: [&str; 1] = ["model"];
const PLUMBING: [&str; 9] = [
    "api-client",
    "tokens",
    "runtime",
    "db",
    "bus",
    "cache",
    "files",
    "http",
    "fleet",
];
const FOUNDATIONS: [&str; 4] = ["messaging-schema", "shard", "relations", "audience"];
const RULES: [&str; 7] = [
    "moderation",
    "chat",
    "broadcast-store",
    "inbox",
    "accounts",
    "counter-store",
    "like-store",
];
const UPKEEP: [&str; 3] = ["like-repair", "moves", "recovery"];
const BINARIES: [&str; 6] = [
    "dm-api",
    "broadcast-planner",
    "shard-writer",
    "counter-service",
    "like-graph-service",
    "cli",
];
const NOT_SHIPPED: [&str; 5] = ["testkit", "bench", "soak", "releases", "checker"];

fn dependencies(name: &str) -> Vec<String> {
    let manifest = fs::read_to_string(repository(&format!("crates/{name}/Cargo.toml"))).unwrap();
    let ours = manifest
        .lines()
        .filter_map(|line| line.strip_prefix("fanfare-")?.split_once('.'));
    ours.map(|(name, _)| name.to_owned()).collect()
}

#[test]
fn every_crate_has_a_layer_and_a_place_in_the_map() {
    let layers = [
        &VOCABULARY[..],
        &PLUMBING,
        &FOUNDATIONS,
        &RULES,
        &UPKEEP,
        &BINARIES,
        &NOT_SHIPPED,
    ];
    let map = fs::read_to_string(repository("docs/architecture.md")).unwrap();
    for folder in fs::read_dir(repository("crates")).unwrap() {
        let name = folder.unwrap().file_name().into_string().unwrap();
        assert!(layers.concat().contains(&&*name), "{name} has no layer");
        assert!(map.contains(&format!("`{name}`")), "the map lacks {name}");
    }
}

#[test]
fn dependencies_point_down_and_rules_know_neither_http_nor_kafka() {
    let below_rules = [&VOCABULARY[..], &PLUMBING].concat();
    let libraries = [&below_rules[..], &FOUNDATIONS, &RULES].concat();
    let check = |names: &[&str], allowed: &[&str], but: &[&str]| {
        for (name, used) in names
            .iter()
            .flat_map(|name| dependencies(name).into_iter().map(move |it| (name, it)))
        {
            assert!(
                allowed.contains(&&*used) && !but.contains(&&*used),
                "{name} depends on {used}"
            );
        }
    };
    check(&VOCABULARY, &[], &[]);
    check(&PLUMBING, &below_rules, &["http", "bus"]);
    check(&["http", "bus"], &below_rules, &["db", "cache"]);
    check(
        &FOUNDATIONS,
        &libraries,
        &[&RULES[..], &["http", "bus"]].concat(),
    );
    check(&RULES, &libraries, &["http", "bus"]);
    check(&["chat", "broadcast-store"], &libraries, &RULES);
    check(&["files"], &VOCABULARY, &[]);
    check(&["like-repair"], &libraries, &["http", "counter-store"]);
    check(&["moves"], &below_rules, &["http", "bus"]);
    check(&["recovery"], &below_rules, &["http"]);
    check(&BINARIES, &[&libraries[..], &UPKEEP].concat(), &[]);
    check(&["checker"], &[], &[]);
}

/// A module's path in its crate.
type Module = Vec<String>;

/// The paths that one file names, outside its inline modules.
#[derive(Default)]
struct File {
    paths: Vec<Vec<String>>,
    /// The path behind each name that it imports.
    imports: BTreeMap<String, Vec<String>>,
}

impl File {
    fn import(&mut self, mut path: Vec<String>, tree: &UseTree) {
        match tree {
            UseTree::Path(it) => self.import([path, vec![it.ident.to_string()]].concat(), &it.tree),
            UseTree::Group(it) => it
                .items
                .iter()
                .for_each(|tree| self.import(path.clone(), tree)),
            UseTree::Name(syn::UseName { ident })
            | UseTree::Rename(syn::UseRename { ident, .. }) => {
                path.extend((ident != "self").then(|| ident.to_string()));
                self.imports
                    .insert(path.last().unwrap().clone(), path.clone());
                self.paths.push(path);
            }
            UseTree::Glob(_) => self.paths.push(path),
        }
    }
}

impl Visit<'_> for File {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.import(Vec::new(), &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.paths.push(
                path.segments
                    .iter()
                    .map(|it| it.ident.to_string())
                    .collect(),
            );
        }
        visit::visit_path(self, path);
    }

    fn visit_item_mod(&mut self, _: &ItemMod) {}
}

#[derive(Default)]
struct Crate(BTreeMap<Module, File>);

impl Crate {
    fn add(&mut self, module: Module, source: &str) {
        self.0
            .entry(module)
            .or_default()
            .visit_file(&syn::parse_file(source).unwrap());
    }

    fn add_folder(&mut self, module: &Module, folder: &Path) {
        for path in fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path())
        {
            let name = path.file_stem().unwrap().display().to_string();
            let mut inner = module.clone();
            inner.extend((!["lib", "main", "mod"].contains(&&*name)).then_some(name));
            if path.is_dir() {
                self.add_folder(&inner, &path);
            } else if path.extension().is_some_and(|it| it == "rs") && !path.ends_with("tests.rs") {
                self.add(inner, &fs::read_to_string(path).unwrap());
            }
        }
    }

    /// The file that defines what the path names, through any re-exports. `None` for another crate's.
    fn definer(&self, from: &Module, path: &[String]) -> Option<Module> {
        let mut module = from.clone();
        for (index, name) in path.iter().enumerate() {
            let child = [&module[..], std::slice::from_ref(name)].concat();
            let imported = self.0[&module]
                .imports
                .get(name)
                .filter(|it| it[0] != *name);
            match (name.as_str(), imported) {
                ("crate", _) => module.clear(),
                ("super", _) => drop(module.pop()),
                ("self", _) => {}
                _ if self.0.contains_key(&child) => module = child,
                (_, Some(original)) => {
                    return self.definer(&module, &[original, &path[index + 1..]].concat());
                }
                _ => return (index > 0).then_some(module),
            }
        }
        Some(module)
    }

    fn imports_in_cycles(&self) -> Vec<String> {
        let mut uses = BTreeSet::new();
        for (module, file) in &self.0 {
            // Importing a module uses nothing yet. The paths through it are what count.
            let is_module = |path: &[String], definer: &Module| definer.last() == path.last();
            let definers = file
                .paths
                .iter()
                .filter_map(|path| self.definer(module, path).filter(|it| !is_module(path, it)));
            uses.extend(definers.map(|definer| as_neighbours(module, &definer)));
        }
        uses.retain(|(user, used)| user != used);
        // What is left once all that nothing uses, or that uses nothing, has been taken away.
        loop {
            let (users, used): (BTreeSet<_>, BTreeSet<_>) = uses.iter().cloned().unzip();
            let before = uses.len();
            uses.retain(|(from, to)| used.contains(from) && users.contains(to));
            if uses.len() == before {
                let describe = |(from, to): &(Module, Module)| {
                    format!("{} uses {}", from.join("/"), to.join("/"))
                };
                return uses.iter().map(describe).collect();
            }
        }
    }
}

/// From outside, a folder is one module.
fn as_neighbours(user: &Module, used: &Module) -> (Module, Module) {
    let shared = user
        .iter()
        .zip(used)
        .take_while(|(first, second)| first == second)
        .count();
    let outermost = |module: &Module| module.iter().take(shared + 1).cloned().collect();
    (outermost(user), outermost(used))
}

#[test]
fn no_modules_import_each_other() {
    let mut found = Vec::new();
    for name in [
        &VOCABULARY[..],
        &PLUMBING,
        &FOUNDATIONS,
        &RULES,
        &UPKEEP,
        &BINARIES,
    ]
    .concat()
    {
        let mut files = Crate::default();
        files.add_folder(&Vec::new(), &repository(&format!("crates/{name}/src")));
        found.extend(
            files
                .imports_in_cycles()
                .iter()
                .map(|pair| format!("{name}: {pair}")),
        );
    }
    assert!(found.is_empty(), "{}", found.iter().join("\n"));
}

#[test]
fn a_mutual_import_is_found_through_a_re_export() {
    let mut files = Crate::default();
    files.add(Vec::new(), "mod a; mod b; pub use a::A;");
    files.add(vec!["a".into()], "use crate::b; pub struct A(b::B);");
    files.add(vec!["b".into()], "use crate::A; pub struct B(Box<A>);");
    assert_eq!(files.imports_in_cycles(), ["a uses b", "b uses a"]);
}

#[test]
fn a_cycle_is_found_through_a_folder_and_a_third_module() {
    let mut files = Crate::default();
    files.add(Vec::new(), "mod a; mod b; mod c; mod d;");
    files.add(vec!["a".into()], "mod x; mod y;");
    files.add(vec!["a".into(), "x".into()], "use crate::b::B;");
    files.add(vec!["a".into(), "y".into()], "pub struct Y;");
    files.add(vec!["b".into()], "use crate::c::C;");
    files.add(vec!["c".into()], "use crate::a::y::Y;");
    files.add(vec!["d".into()], "use crate::c::C;");
    assert_eq!(
        files.imports_in_cycles(),
        ["a uses b", "b uses c", "c uses a"]
    );
}

#[test]
fn users_rows_are_written_through_the_one_transaction() {
    let mut search = std::process::Command::new("grep");
    search
        .current_dir(repository("crates"))
        .args(["-rlF", ".begin()"]);
    let found = search
        .args(["accounts", "chat", "inbox", "relations"])
        .output()
        .unwrap();
    // That one writes only control tables.
    assert_eq!(
        String::from_utf8_lossy(&found.stdout),
        "accounts/src/erasure/earlier.rs\n"
    );
}
