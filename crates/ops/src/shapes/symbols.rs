//! The named lengths of a model.

use opscope_ir::{Dim, NodeId, Type, identifier};
use rustc_hash::FxHashMap;

use super::{Overrides, fact::map_dims};

#[derive(Clone, Debug, PartialEq)]
pub struct Symbol {
    /// An identifier, as formulas spell it.
    pub name: String,
    /// The number that an override gave it.
    pub value: Option<i64>,
    /// Whether it is a dimension of the inputs, and not a length that a run decides.
    pub is_input: bool,
    /// The operator at which a length that a run decides arises.
    pub origin: Option<NodeId>,
    /// A typical size, for estimates.
    pub nominal: f64,
    /// Whether it counts the tokens that a router sends to one expert.
    pub is_routed: bool,
}

impl Symbol {
    /// The size at which an unset length is estimated, unless it is a batch size.
    pub const NOMINAL: f64 = 128.0;
}

pub struct Symbols<'m> {
    overrides: &'m Overrides,
    pub list: Vec<Symbol>,
    positions: FxHashMap<String, usize>,
    /// The operator being visited.
    pub node: Option<NodeId>,
    /// How many symbols of each kind there are, such as `nonzero`.
    counts: FxHashMap<String, usize>,
    /// What each name in the file stands for.
    meanings: FxHashMap<String, Dim>,
}

impl<'m> Symbols<'m> {
    pub fn new(overrides: &'m Overrides) -> Self {
        let (list, positions, node, counts, meanings) = Default::default();
        Self { overrides, list, positions, node, counts, meanings }
    }

    /// Adds a symbol, and returns it or the number that the overrides give it.
    fn add(&mut self, spelling: &str, is_input: bool) -> Dim {
        let mut name = identifier(spelling);
        if self.positions.contains_key(&name) {
            name = format!("{name}_{}", self.list.len());
            while self.positions.contains_key(&name) {
                name.push('_');
            }
        }
        let value = self.overrides.dim(spelling).or_else(|| self.overrides.dim(&name));
        let symbol = if is_input { Dim::named(&name) } else { Dim::count(&name) };
        self.positions.insert(name.clone(), self.list.len());
        self.list.push(Symbol { name, value, is_input, origin: self.node, nominal: Symbol::NOMINAL, is_routed: false });
        value.map_or(symbol, Dim::from)
    }

    /// What the name of an input's dimension stands for. It is added if it is new.
    pub fn declare(&mut self, spelling: &str) -> Dim {
        if !self.meanings.contains_key(spelling) {
            let dim = self.add(spelling, true);
            self.meanings.insert(spelling.to_owned(), dim);
        }
        self.meanings[spelling].clone()
    }

    /// A dimension of an input that the file leaves without a name.
    pub fn declare_unnamed(&mut self, input: &str, axis: usize) -> Dim {
        self.add(&format!("{input}_dim{axis}"), true)
    }

    /// Gives a declared name the number that `--input-shape` implies, unless it has one already.
    pub fn bind(&mut self, spelling: &str, value: i64) {
        if let Some(&position) = self.declare(spelling).name().and_then(|name| self.positions.get(name)) {
            self.list[position].value = Some(value);
            self.meanings.insert(spelling.to_owned(), value.into());
        }
    }

    pub fn set_nominal(&mut self, dim: &Dim, nominal: f64) {
        if let Some(&position) = dim.name().and_then(|name| self.positions.get(name)) {
            self.list[position].nominal = nominal;
        }
    }

    /// A new length that only a run decides, such as `nonzero_3`.
    pub fn fresh(&mut self, kind: &str) -> Dim {
        let count = self.counts.entry(kind.to_owned()).or_default();
        *count += 1;
        let name = format!("{kind}_{count}");
        self.add(&name, false)
    }

    /// Gives each unknown length of a tensor a symbol of its own.
    pub fn name_unknown(&mut self, ty: &Type, kind: &str) -> Type {
        match ty.shape() {
            Some(shape) if !shape.iter().all(Dim::is_known) => {
                map_dims(ty, &mut |dim| if dim.is_known() { dim.clone() } else { self.fresh(kind) })
            }
            _ => ty.clone(),
        }
    }

    /// A stored length in terms of the inputs. With `adopt`, other names become symbols; without, they are unknown.
    pub fn translate(&mut self, stored: &Dim, adopt: bool) -> Dim {
        if let Some(length) = stored.fixed() {
            return if length < 0 { Dim::UNKNOWN } else { stored.clone() };
        } else if let Some(meaning) = stored.name().and_then(|name| self.meanings.get(name)) {
            return meaning.clone();
        }
        let formula = stored.name().and_then(Dim::parse).unwrap_or_else(|| stored.clone());
        for name in formula.symbols() {
            if adopt && !self.meanings.contains_key(name) && !is_placeholder(name) && !name.starts_with("unk__") {
                let dim = self.add(name, false);
                self.meanings.insert(name.to_owned(), dim);
            }
        }
        formula.substitute(&|name| Some(self.meanings.get(name).cloned().unwrap_or_default()))
    }

    /// Whether the length depends on a symbol that was added after the list had this length.
    pub fn is_newer(&self, dim: &Dim, mark: usize) -> bool {
        dim.mentions(&mut |name| self.positions.get(name).is_none_or(|&position| position >= mark))
    }

    /// Forgets the symbols that were added after the list had this length.
    pub fn truncate(&mut self, mark: usize) {
        for symbol in self.list.drain(mark..) {
            self.positions.remove(&symbol.name);
            let is_stored = self.meanings.remove(&symbol.name).is_some();
            let kind = symbol.name.rsplit_once('_').filter(|_| !is_stored);
            if let Some(count) = kind.and_then(|(kind, _)| self.counts.get_mut(kind)) {
                *count = count.saturating_sub(1);
            }
        }
    }
}

/// Whether a name only says that the length is free, so that two such lengths need not be equal.
pub fn is_placeholder(name: &str) -> bool {
    ["", "?", "*", "-1", "none", "null", "unknown", "dynamic"].iter().any(|word| name.trim().eq_ignore_ascii_case(word))
}
