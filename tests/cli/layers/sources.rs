//! Finds the modules of a crate, the types that each defines, and the modules that each refers to.
//!
//! It reads tokens and not a syntax tree, so it also sees the paths and types inside macro calls.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::collections::{BTreeMap, BTreeSet};

/// The segments of a path. A module's path starts below the crate's root, whose own path is empty.
pub type Segments = Vec<String>;

#[derive(Default)]
pub struct Module {
    pub is_file: bool,
    /// Its structs, enums, unions, traits and type aliases, including those inside functions.
    pub types: Vec<String>,
    /// The names that it defines, for others to import.
    items: BTreeSet<String>,
    /// The name that each `use` brings in, or `*`, and the path that it has.
    imports: Vec<(String, Segments)>,
    /// Every path that it mentions.
    paths: Vec<Segments>,
}

#[derive(Default)]
pub struct Crate {
    pub modules: BTreeMap<Segments, Module>,
}

/// What directly encloses a run of tokens.
#[derive(Clone, Copy, PartialEq)]
enum Enclosure {
    Module,
    ImplOrTrait,
    Function,
}

impl Crate {
    /// Takes each file's path below `src`, and its text.
    pub fn parse<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Crate {
        let mut parsed = Crate::default();
        for (file, text) in files {
            let mut path: Segments = file.trim_end_matches(".rs").split('/').map(String::from).collect();
            path.pop_if(|last| last == "mod" || file == "lib.rs");
            parsed.modules.entry(path.clone()).or_default().is_file = true;
            parsed.read(&path, text.parse().unwrap_or_else(|error| panic!("{file}: {error}")), Enclosure::Module);
        }
        parsed
    }

    fn read(&mut self, path: &Segments, tokens: TokenStream, enclosure: Enclosure) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        // `next_body` is what the next pair of braces will be the body of.
        let (mut rest, mut next_body) = (&tokens[..], enclosure);
        while let Some((first, after)) = rest.split_first() {
            let module = self.modules.entry(path.clone()).or_default();
            match (word(first).as_deref(), after) {
                (Some("mod"), [TokenTree::Ident(name), TokenTree::Group(body), ..]) => {
                    self.read(&[&path[..], &[name.to_string()]].concat(), body.stream(), Enclosure::Module);
                    rest = &after[2..];
                }
                // `use<'a>` in a return type is not an import.
                (Some("use"), [next, ..]) if !is_punct(next, '<') => {
                    let end = after.iter().position(|token| is_punct(token, ';')).unwrap_or(after.len());
                    read_use_tree(&after[..end], Vec::new(), module);
                    rest = &after[end..];
                }
                (
                    Some(keyword @ ("struct" | "enum" | "union" | "trait" | "type" | "fn" | "const" | "static")),
                    [TokenTree::Ident(name), ..],
                ) => {
                    let is_associated = enclosure == Enclosure::ImplOrTrait;
                    if !is_associated && !["fn", "const", "static"].contains(&keyword) {
                        module.types.push(name.to_string());
                    }
                    if enclosure == Enclosure::Module {
                        module.items.insert(name.to_string());
                    }
                    next_body = if keyword == "trait" { Enclosure::ImplOrTrait } else { Enclosure::Function };
                    rest = after;
                }
                // After `fn`, an `impl` is the type of an argument or a result.
                (Some("impl"), _) if next_body == enclosure => (rest, next_body) = (after, Enclosure::ImplOrTrait),
                (Some(_), _) => {
                    let mut segments = Vec::new();
                    rest = read_path(rest, &mut segments);
                    // A lone name in lower case is most likely a variable.
                    if segments.len() > 1 || segments[0].starts_with(char::is_uppercase) {
                        module.paths.push(segments);
                    }
                }
                (None, _) => {
                    if let TokenTree::Group(group) = first {
                        self.read(path, group.stream(), next_body);
                    }
                    let is_body = matches!(first, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace);
                    if is_body || is_punct(first, ';') {
                        next_body = enclosure;
                    }
                    rest = after;
                }
            }
        }
    }

    /// Each pair of a module and another that it refers to. A name that is re-exported counts both for the module that
    /// the path names and for the one that defines it.
    pub fn references(&self) -> BTreeSet<(Segments, Segments)> {
        let mut references = BTreeSet::new();
        for (from, module) in &self.modules {
            for path in &module.paths {
                let named = self.descend(from, path).0;
                for to in [Some(named), self.definer(from, path, &mut BTreeSet::new())].into_iter().flatten() {
                    references.insert((from.clone(), to));
                }
            }
        }
        references
    }

    /// Follows a path for as long as it names modules. Returns the last of them and the rest of the path.
    fn descend<'a>(&self, from: &Segments, path: &'a [String]) -> (Segments, &'a [String]) {
        let mut module = from.clone();
        for (index, segment) in path.iter().enumerate() {
            match segment.as_str() {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                "self" => {}
                _ if self.modules.contains_key(&[&module[..], &path[index..=index]].concat()) => {
                    module.push(segment.clone());
                }
                _ => return (module, &path[index..]),
            }
        }
        (module, &[])
    }

    /// The module that defines what a path names. None if it is not in this crate.
    fn definer(&self, from: &Segments, path: &[String], tried: &mut BTreeSet<(Segments, String)>) -> Option<Segments> {
        let (at, rest) = self.descend(from, path);
        let module = self.modules.get(&at)?;
        let Some(name) = rest.first().filter(|name| !module.items.contains(*name)) else { return Some(at) };
        if !tried.insert((at.clone(), name.clone())) {
            return None;
        }
        match module.imports.iter().find(|(imported, _)| imported == name) {
            Some((_, origin)) => self.definer(&at, &[origin, &rest[1..]].concat(), tried),
            None => {
                let mut globs = module.imports.iter().filter(|(imported, _)| imported == "*");
                globs.find_map(|(_, origin)| self.definer(&at, &[origin, rest].concat(), tried))
            }
        }
    }
}

fn word(token: &TokenTree) -> Option<String> {
    matches!(token, TokenTree::Ident(_)).then(|| token.to_string())
}

fn is_punct(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == character)
}

/// Moves a leading `a::b::c` into `segments`, and returns the tokens after it.
fn read_path<'a>(mut tokens: &'a [TokenTree], segments: &mut Segments) -> &'a [TokenTree] {
    while let Some(segment) = tokens.first().and_then(word) {
        segments.push(segment);
        match &tokens[1..] {
            [one, two, after @ ..] if is_punct(one, ':') && is_punct(two, ':') => tokens = after,
            after => return after,
        }
    }
    tokens
}

/// Reads what follows `use`, or one member of a group in it whose path so far is `path`.
fn read_use_tree(tokens: &[TokenTree], mut path: Segments, module: &mut Module) {
    // A macro writes `$crate`.
    let tokens = if tokens.first().is_some_and(|first| is_punct(first, '$')) { &tokens[1..] } else { tokens };
    let name = match read_path(tokens, &mut path) {
        [TokenTree::Group(group)] => {
            let members: Vec<_> = group.stream().into_iter().collect();
            let members = members.split(|token| is_punct(token, ',')).filter(|member| !member.is_empty());
            return members.for_each(|member| read_use_tree(member, path.clone(), module));
        }
        // Either `*`, or `as` and a name.
        [.., last] => last.to_string(),
        [] => path.iter().rfind(|segment| *segment != "self").cloned().unwrap_or_default(),
    };
    module.imports.push((name, path.clone()));
    module.paths.push(path);
}
