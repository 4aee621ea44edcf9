//! Imports in `src/` point only downwards, and no folder has a cycle among its own modules.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::visit::Visit;

use crate::support::files_below;

/// From the lowest up. Folders in one layer do not import each other.
const LAYERS: [&[&str]; 8] = [
    &["base"],
    &["store", "bifrost", "device"],
    &["action"],
    &["mind"],
    &["service"],
    &["api"],
    &["daemon"],
    &["cli"],
];

/// From the crate's root, as in `["store", "memfs", "Store"]`.
type ItemPath = Vec<String>;

/// The paths that one file names, outside its tests.
#[derive(Default)]
struct Imports {
    paths: Vec<ItemPath>,
    /// The start of the `use` that is being visited.
    prefix: ItemPath,
}

impl Visit<'_> for Imports {
    fn visit_item(&mut self, item: &syn::Item) {
        let attributes = match item {
            syn::Item::Mod(module) => &module.attrs[..],
            syn::Item::Fn(function) => &function.attrs,
            _ => &[],
        };
        if !attributes.iter().any(|attribute| attribute.path().is_ident("cfg")) {
            syn::visit::visit_item(self, item);
        }
    }

    fn visit_use_path(&mut self, path: &syn::UsePath) {
        self.prefix.push(path.ident.to_string());
        self.visit_use_tree(&path.tree);
        self.prefix.pop();
    }

    fn visit_use_name(&mut self, name: &syn::UseName) {
        self.paths.push([self.prefix.clone(), vec![name.ident.to_string()]].concat());
    }

    fn visit_use_rename(&mut self, rename: &syn::UseRename) {
        self.visit_use_name(&syn::UseName { ident: rename.ident.clone() });
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        syn::visit::visit_path(self, path);
    }
}

/// Each module of the program, with the paths that it names.
struct Crate(BTreeMap<ItemPath, Vec<ItemPath>>);

impl Crate {
    fn read() -> Self {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let mut modules = BTreeMap::new();
        for (file, source) in files_below(&root) {
            let Some(name) = file.strip_prefix(&root).unwrap().to_str().unwrap().strip_suffix(".rs") else {
                continue;
            };
            let module: ItemPath = name.split('/').filter(|part| *part != "mod").map(str::to_owned).collect();
            if module.iter().any(|part| ["lib", "main", "testing", "tests", "fuzz"].contains(&part.as_str()))
            {
                continue;
            }
            let mut imports = Imports::default();
            imports.visit_file(&syn::parse_file(str::from_utf8(&source).unwrap()).unwrap());
            let paths = imports.paths.iter().map(|path| from_root(&module, path)).collect();
            modules.insert(module, paths);
        }
        Self(modules)
    }

    /// The module that defines an item, which others may export again.
    fn home<'a>(&'a self, path: &'a [String]) -> &'a [String] {
        let length = (0..=path.len()).rfind(|length| self.0.contains_key(&path[..*length])).unwrap_or(0);
        let (module, rest) = path.split_at(length);
        let named = self.0.get(module).into_iter().flatten();
        let mut from_children =
            named.filter(|import| import.len() > length + 1 && import.starts_with(module));
        let origin = from_children
            .find(|import| import.last() == rest.first() && self.0.contains_key(&import[..=length]));
        origin.map_or(module, |origin| self.home(origin))
    }

    /// Each import as an edge between two modules in the same folder.
    fn edges(&self) -> BTreeSet<(ItemPath, ItemPath)> {
        let mut edges = BTreeSet::new();
        for (module, paths) in &self.0 {
            for target in paths.iter().map(|path| self.home(path)) {
                if let Some(fork) = module.iter().zip(target).position(|(a, b)| a != b) {
                    edges.insert((module[..=fork].to_vec(), target[..=fork].to_vec()));
                }
            }
        }
        edges
    }
}

/// A path into another crate comes out as one into `module`, where it does no harm.
fn from_root(module: &[String], path: &[String]) -> ItemPath {
    match path[0].as_str() {
        "crate" => path[1..].to_vec(),
        "super" => from_root(&module[..module.len() - 1], &path[1..]),
        _ => [module, path].concat(),
    }
}

#[test]
fn no_layer_imports_from_beside_or_above() {
    let layer =
        |folder: &String| LAYERS.iter().position(|layer| layer.contains(&folder.as_str())).expect(folder);
    let between_layers: Vec<_> =
        Crate::read().edges().into_iter().filter(|(from, _)| from.len() == 1).collect();
    assert!(between_layers.len() > LAYERS.len());
    for (from, to) in between_layers {
        assert!(layer(&to[0]) < layer(&from[0]), "{from:?} imports {to:?}");
    }
}

#[test]
fn no_folder_has_a_cycle() {
    let mut edges = Crate::read().edges();
    assert!(edges.iter().any(|(from, _)| from.len() > 2));
    // An edge from a module that nothing imports, or to one that imports nothing, is in no cycle.
    loop {
        let before = edges.clone();
        edges.retain(|(from, to)| {
            before.iter().any(|it| it.1 == *from) && before.iter().any(|it| it.0 == *to)
        });
        if edges == before {
            break;
        }
    }
    let cycles: Vec<_> =
        edges.iter().map(|(from, to)| format!("{} -> {}", from.join("::"), to.join("::"))).collect();
    assert!(cycles.is_empty(), "{cycles:#?}");
}
