//! Keeps the structure of `src` true: the order of its layers, folders that do not import each other, and unique names.

mod sources;

use sources::{Crate, Segments};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

const PRELUDE_TRAITS: &str = "AsMut AsRef AsyncFn AsyncFnMut AsyncFnOnce Clone Copy Default DoubleEndedIterator Drop Eq \
    ExactSizeIterator Extend Fn FnMut FnOnce From FromIterator Future Into IntoFuture IntoIterator Iterator Ord PartialEq \
    PartialOrd Send Sized Sync ToOwned ToString TryFrom TryInto Unpin";

fn rust_files(path: PathBuf) -> Vec<PathBuf> {
    match std::fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| rust_files(entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|extension| extension == "rs").then_some(path)),
    }
}

fn library() -> Crate {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut paths = rust_files(root.clone());
    paths.retain(|path| *path != root.join("main.rs"));
    let texts: Vec<_> = paths.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect();
    let names = paths.iter().map(|path| path.strip_prefix(&root).unwrap().to_str().unwrap());
    Crate::parse(names.zip(texts.iter().map(String::as_str)))
}

/// The top-level modules in the order of the table in `src/lib.rs`.
fn layers() -> Vec<&'static str> {
    let rows = include_str!("../../src/lib.rs").lines().filter(|line| line.starts_with("//! | [`"));
    let first_cells = rows.filter_map(|row| row.split('|').nth(1));
    first_cells.flat_map(|cell| cell.split("[`").skip(1).filter_map(|rest| rest.split('`').next())).collect()
}

fn describe((from, to): &(Segments, Segments)) -> String {
    format!("{} uses {}", from.join("::"), to.join("::"))
}

/// References from a layer to one that comes after it.
fn references_to_later_layers(code: &Crate, layers: &[&str]) -> Vec<String> {
    let rank = |module: &Segments| layers.iter().position(|layer| module.first().is_some_and(|top| top == layer));
    let is_wrong = |(from, to): &&(Segments, Segments)| rank(from).zip(rank(to)).is_some_and(|(from, to)| from < to);
    code.references().iter().filter(is_wrong).map(describe).collect()
}

/// One reference for each step of each cycle that joins sibling folders, directly or through the files beside them.
fn folder_cycles(code: &Crate) -> Vec<String> {
    // A reference is a step between the two siblings that its ends lie in.
    let mut steps = BTreeMap::new();
    for reference @ (from, to) in &code.references() {
        if let Some(fork) = from.iter().zip(to).position(|(one, other)| one != other) {
            steps.entry((from[..=fork].to_vec(), to[..=fork].to_vec())).or_insert_with(|| describe(reference));
        }
    }
    let reachable = |start: &Segments| {
        let (mut found, mut next) = (BTreeSet::new(), vec![start.clone()]);
        while let Some(module) = next.pop() {
            let targets = steps.keys().filter(|(from, _)| *from == module).map(|(_, to)| to.clone());
            next.extend(targets.filter(|to| found.insert(to.clone())));
        }
        found
    };
    let reach: BTreeMap<_, _> = code.modules.keys().map(|module| (module, reachable(module))).collect();
    let files = code.modules.iter().filter(|(_, module)| module.is_file);
    let folders: BTreeSet<_> = files.filter_map(|(path, _)| Some(path.split_last()?.1.to_vec())).collect();
    let is_in_cycle = |(from, to): &(Segments, Segments)| {
        let on_the_way_back = |folder: &&Segments| reach[to].contains(*folder) && reach[folder].contains(from);
        folders.iter().filter(on_the_way_back).count() > 1
    };
    steps.iter().filter(|(step, _)| is_in_cycle(step)).map(|(_, reference)| reference.clone()).collect()
}

/// The name of each type, with the modules that define one of that name.
fn type_names(code: &Crate) -> BTreeMap<&str, Vec<String>> {
    let mut names = BTreeMap::<_, Vec<_>>::new();
    for (path, module) in &code.modules {
        module.types.iter().for_each(|name| names.entry(name.as_str()).or_default().push(path.join("::")));
    }
    names
}

fn shared_names(code: &Crate) -> Vec<String> {
    let shared = type_names(code).into_iter().filter(|(_, modules)| modules.len() > 1);
    shared.map(|(name, modules)| format!("{name} in {}", modules.join(", "))).collect()
}

fn prelude_names(code: &Crate) -> Vec<String> {
    let taken = type_names(code).into_iter().filter(|(name, _)| PRELUDE_TRAITS.split(' ').any(|own| own == *name));
    taken.map(|(name, modules)| format!("{name} in {}", modules.join(", "))).collect()
}

#[track_caller]
fn assert_none(faults: Vec<String>) {
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn a_module_imports_only_from_those_above_it() {
    let (code, mut listed) = (library(), layers());
    assert_none(references_to_later_layers(&code, &listed));
    listed.sort();
    let top_level: Vec<_> = code.modules.keys().filter(|path| path.len() == 1).map(|path| &path[0]).collect();
    assert_eq!(top_level, listed, "the table in src/lib.rs must list every module once");
}

#[test]
fn sibling_folders_do_not_import_each_other_in_a_cycle() {
    assert_none(folder_cycles(&library()));
}

#[test]
fn no_two_types_share_a_name() {
    assert_none(shared_names(&library()));
}

#[test]
fn no_type_has_the_name_of_a_prelude_trait() {
    assert_none(prelude_names(&library()));
}

#[test]
fn the_check_of_layers_sees_every_way_to_write_a_path() {
    let faults = |text| {
        let code = Crate::parse([
            ("lib.rs", "pub use high::Thing as Exported;"),
            ("low/mod.rs", "mod file;"),
            ("low/file.rs", text),
            ("high.rs", "use crate::low; pub struct Thing; pub fn run() {}"),
        ]);
        references_to_later_layers(&code, &["low", "high"])
    };
    for text in [
        "use crate::high::Thing;",
        "use crate::{high::Thing};",
        "use crate::{\n low::{self},\n high::{run, Thing as Other},\n};",
        "use {std::fmt, crate::{high as other}};",
        "pub use crate::high::*;",
        "use super::super::high;",
        "use crate::Exported;",
        "use crate::*; fn f() { high::run() }",
        "use crate::*; fn f(_: Exported) {}",
        "use crate as root; fn f() { root::high::run() }",
        "fn f() -> Vec<crate::high::Thing> { Vec::new() }",
        "fn f() { println!(\"{:?}\", crate::high::run()) }",
        "macro_rules! m { () => { use $crate::{high}; } }",
        "mod inner { use super::super::super::high; }",
    ] {
        assert_eq!(faults(text).len(), 1, "{text}");
    }
    for text in [
        "// crate::high\n/// [`crate::high`]\nconst TEXT: &str = \"crate::high\";",
        "use other::high::Thing;",
        "use crate::higher;",
        "fn f(high: u8) -> impl Sized + use<> { high }",
        "mod high {} mod inner { use super::high; }",
    ] {
        assert_none(faults(text));
    }
}

#[test]
fn the_check_of_cycles_follows_re_exports_and_files_between_folders() {
    let faults = |text| {
        folder_cycles(&Crate::parse([
            ("top/mod.rs", "pub use a::First; pub use a::deep::*; pub struct Shared;"),
            ("top/a/mod.rs", "pub struct First;"),
            ("top/a/deep.rs", "use crate::top::b::Second; pub fn run() {}"),
            ("top/b.rs", "pub struct Second;"),
            ("top/b/deep.rs", text),
            ("top/between.rs", "use super::{a, beside};"),
            ("top/beside.rs", "use super::between;"),
        ]))
    };
    assert_eq!(faults("use super::super::a;"), ["top::a::deep uses top::b", "top::b::deep uses top::a"]);
    assert_eq!(faults("use crate::top::First;").len(), 2);
    assert_eq!(faults("fn f() { crate::top::run() }").len(), 2);
    assert!(faults("use crate::top::between;").contains(&"top::between uses top::a".into()));
    assert_none(faults("use crate::top::Shared; use super::Second;"));
}

#[test]
fn the_checks_of_names_see_every_kind_of_type() {
    let code = Crate::parse([
        (
            "a.rs",
            "struct One; enum Two {} trait Three { type Item; } type Four = u8; impl X for One { type Err = u8; }",
        ),
        ("b.rs", "stored! { pub struct One in \"t\" {} } fn f(_: impl X) { type Two = u8; } mod c { struct Three; }"),
        ("d.rs", "impl X for Y { type Err = u8; type Item = u8; fn f() { struct Four; } } struct Drop; // struct One"),
    ]);
    assert_eq!(shared_names(&code), ["Four in a, d", "One in a, b", "Three in a, b::c", "Two in a, b"]);
    assert_eq!(prelude_names(&code), ["Drop in d"]);
}
