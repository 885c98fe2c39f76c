//! Patterns over the flow of data, matched from a result back to its operands.

use opscope_ir::{Kind, NodeId, Reduction, ValueId};

use super::{
    Part,
    network::{Layer, Network, Nodes, is_conversion, is_layout},
};

/// How far a constant may be from the one that a pattern names, as a part of it. Half precision is within that.
const TOLERANCE: f64 = 0.01;

/// Describes a value. Conversions of type and dropouts may come between any two steps.
#[derive(Clone, Copy)]
pub enum Pattern {
    Anything,
    /// A computed value. Wherever a name recurs, the value must be the same.
    Data(Name),
    Named(Name, &'static Pattern),
    /// A weight, a constant or a size.
    Fixed,
    /// One of those that varies along one axis at most.
    Vector,
    /// One of those that is not known to be another number.
    Number(f64),
    /// A constant that is known to be this number.
    Exactly(f64),
    /// The mean of something, in one operator or as a sum over a count.
    Mean(&'static Pattern),
    /// The result of an operator with these first operands, in either order if it commutes, and no further data.
    Op(Kind, &'static [Pattern]),
    /// The result of a layer that was recognised before, and its input.
    Layer(fn(&Part) -> bool, &'static Pattern),
    /// After any reshaping and transposing.
    Rearranged(&'static Pattern),
    /// The first that fits.
    AnyOf(&'static [Pattern]),
}

#[derive(Clone, Copy)]
pub enum Name {
    Input,
    Mean,
    Factor,
    Core,
    First,
    Second,
    Cosine,
    Sine,
    Activation,
}

#[derive(Default)]
pub struct Captures {
    values: [Option<ValueId>; Name::Activation as usize + 1],
    /// All that the pattern passed through.
    pub nodes: Nodes,
}

impl Captures {
    pub fn value(&self, name: Name) -> Option<ValueId> {
        self.values[name as usize]
    }

    pub fn layer<'a>(&self, network: &'a Network<'_>, name: Name) -> Option<&'a Layer> {
        network.layer_making(self.value(name)?)
    }
}

impl Pattern {
    /// Matches the first result of a node.
    pub fn at(&self, network: &Network<'_>, node: NodeId) -> Option<Captures> {
        let mut matcher = Matcher { network, captures: Captures::default() };
        matcher.fits(self, network.model[node].output(0)?).then_some(matcher.captures)
    }
}

struct Matcher<'a> {
    network: &'a Network<'a>,
    captures: Captures,
}

impl Matcher<'_> {
    /// Forgets what a failed attempt captured.
    fn attempt(&mut self, test: impl FnOnce(&mut Self) -> bool) -> bool {
        let (values, count) = (self.captures.values, self.captures.nodes.len());
        let fits = test(self);
        if !fits {
            self.captures.values = values;
            self.captures.nodes.truncate(count);
        }
        fits
    }

    fn bind(&mut self, name: Name, value: ValueId) -> bool {
        let value = self.network.before(value, is_conversion, &mut Nodes::new());
        // Each use of a table may have its own broadcast.
        let value =
            if self.network.is_data(value) { value } else { self.network.unspread(value).last().unwrap_or(value) };
        *self.captures.values[name as usize].get_or_insert(value) == value
    }

    /// Recurses as deep as the pattern.
    fn fits(&mut self, pattern: &Pattern, value: ValueId) -> bool {
        let network = self.network;
        match *pattern {
            Pattern::Anything => true,
            Pattern::Data(name) => network.is_data(value) && self.bind(name, value),
            Pattern::Named(name, inner) => self.fits(inner, value) && self.bind(name, value),
            Pattern::Fixed => !network.is_data(value),
            Pattern::Vector => network.is_vector(value),
            Pattern::Number(wanted) => {
                network.is_vector(value) && network.number(value).is_none_or(|number| is_near(number, wanted))
            }
            Pattern::Exactly(wanted) => !network.is_data(value) && network.number(value) == Some(wanted),
            Pattern::Mean(inner) => {
                let value = network.before(value, is_conversion, &mut self.captures.nodes);
                let reduction = network.maker(value).and_then(|node| match network.kind(node) {
                    Kind::Reduce(Reduction::Mean) => Some(node),
                    _ => network.averaged(node, &mut self.captures.nodes),
                });
                reduction
                    .is_some_and(|node| matches!(network.kind(node), Kind::Reduce(_)) && self.applies(node, &[*inner]))
            }
            Pattern::Op(kind, operands) => {
                let value = network.before(value, is_conversion, &mut self.captures.nodes);
                network.maker_if(value, |own| own == kind).is_some_and(|node| self.applies(node, operands))
            }
            Pattern::Layer(is_wanted, input) => {
                let value = network.before(value, is_conversion, &mut self.captures.nodes);
                network.layer_making(value).filter(|layer| is_wanted(&layer.part)).is_some_and(|layer| {
                    self.captures.nodes.extend_from_slice(&layer.nodes);
                    self.fits(input, layer.input)
                })
            }
            Pattern::Rearranged(inner) => {
                let value = network.before(value, is_layout, &mut self.captures.nodes);
                self.fits(inner, value)
            }
            Pattern::AnyOf(choices) => choices.iter().any(|choice| self.attempt(|it| it.fits(choice, value))),
        }
    }

    fn applies(&mut self, node: NodeId, operands: &[Pattern]) -> bool {
        let network = self.network;
        if network.model[node].inputs.iter().skip(operands.len()).flatten().any(|&value| network.is_data(value)) {
            return false;
        }
        self.captures.nodes.push(node);
        let commutes = matches!(network.kind(node), Kind::Binary(binary) if binary.is_commutative());
        (0..=usize::from(commutes)).any(|swap| {
            self.attempt(|it| operands.iter().enumerate().all(|(slot, operand)| it.operand(node, slot ^ swap, operand)))
        })
    }

    fn operand(&mut self, node: NodeId, slot: usize, pattern: &Pattern) -> bool {
        match (self.network.model[node].input(slot), pattern) {
            (Some(value), _) => self.fits(pattern, value),
            (None, &Pattern::Number(wanted)) => self.network.written_numbers(node).any(|it| is_near(it, wanted)),
            (None, _) => matches!(pattern, Pattern::Anything | Pattern::Fixed | Pattern::Vector),
        }
    }
}

fn is_near(number: f64, wanted: f64) -> bool {
    (number - wanted).abs() <= wanted.abs() * TOLERANCE
}
