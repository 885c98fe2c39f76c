//! The graph while it is being made. Unlike a model's, its parts can be tried out and thrown away.

use std::{borrow::Cow, ops::Index, ops::IndexMut, rc::Rc, sync::Arc};

use opscope_ir::{Attribute, AttributeValue, Quantization, Tensor, Type, WeightRole};
use ruff_python_ast::Stmt;

use super::code::Function;

/// Anything that the code can name. Most become no value of the graph.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Var(pub u32);

pub struct Variable<'a> {
    pub ty: Type,
    pub known: Known<'a>,
    /// Whether it is a constant that PyTorch too would propagate.
    pub evident: bool,
    /// Whether it is a tensor that a call returns, which PyTorch keeps even if the caller has no use for it.
    pub returned: bool,
    /// Whether it is a tensor in a tuple, which PyTorch keeps whole.
    pub in_tuple: bool,
}

/// What is known of a variable without running anything.
#[derive(Clone)]
pub enum Known<'a> {
    /// It is an input or an instruction's result.
    Nothing,
    /// It is the result of turning this number into a tensor.
    Boxed(Var),
    /// An index into [`Program::weights`].
    Weight(usize),
    Constant(Rc<AttributeValue>),
    Tuple(Rc<Items>),
    List(Rc<Items>),
    /// An index into [`Program::instances`].
    Instance(usize),
    Packed(Rc<Packed>),
    /// A function or class, by qualified name.
    Definition(Rc<str>),
    /// The body of a function that is defined only to be forked.
    Closure(&'a [Stmt]),
}

pub struct Items {
    pub vars: Vec<Var>,
    /// How many there are, counting those of nested containers.
    pub total: usize,
    pub depth: usize,
}

/// The tensors and settings that a quantized operator takes as one object.
#[derive(Default)]
pub struct Packed {
    pub tensors: Vec<Var>,
    pub settings: Vec<Attribute>,
}

pub struct Weight {
    pub var: Var,
    pub name: String,
    pub tensor: Arc<Tensor>,
    pub quantization: Option<Quantization>,
    pub role: Option<WeightRole>,
}

/// A stored module, or another stored object.
pub struct Instance {
    pub parent: Option<usize>,
    pub path: String,
    pub class: Arc<str>,
    /// Indices of the weights that it and its members hold.
    pub weights: std::ops::Range<usize>,
}

#[derive(Default)]
pub struct Block<'a> {
    /// With the names that the code gives them.
    pub inputs: Vec<(&'a str, Var)>,
    pub instructions: Vec<Instruction<'a>>,
    pub outputs: Vec<Var>,
}

#[derive(Default)]
pub struct Instruction<'a> {
    /// With its namespace.
    pub name: Cow<'static, str>,
    /// Nothing if no schema is known or none fits.
    pub overload: Option<&'static str>,
    pub inputs: Vec<Option<Var>>,
    pub outputs: Vec<Var>,
    pub attributes: Vec<Attribute>,
    pub bodies: Vec<(&'static str, Block<'a>)>,
    pub role: Role,
    /// Whether it goes when nothing uses its results, whatever its role.
    pub droppable: bool,
    /// The module whose method this is in.
    pub instance: usize,
    pub position: Option<(&'a Function, usize)>,
    pub warning: Option<String>,
}

/// What it takes for an instruction to be left out.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    /// It makes no tensor, or only moves one. It goes when nothing uses its results.
    #[default]
    Bookkeeping,
    /// It raises, prints or assigns. It goes only with a branch that is never taken.
    Effect,
    /// It makes a tensor and does nothing else. It keeps its branch, and goes only where PyTorch drops it.
    Computation,
    /// It changes a tensor, or may do anything. It stays, and so does its branch.
    Impure,
}

#[derive(Default)]
pub struct Program<'a> {
    pub variables: Vec<Variable<'a>>,
    pub weights: Vec<Weight>,
    /// Parents come before their members, and the top module first.
    pub instances: Vec<Instance>,
}

impl<'a> Index<Var> for Program<'a> {
    type Output = Variable<'a>;

    fn index(&self, var: Var) -> &Variable<'a> {
        &self.variables[var.0 as usize]
    }
}

impl<'a> IndexMut<Var> for Program<'a> {
    fn index_mut(&mut self, var: Var) -> &mut Variable<'a> {
        &mut self.variables[var.0 as usize]
    }
}

pub const IF: &str = "prim::If";
pub const LOOP: &str = "prim::Loop";

impl Instruction<'_> {
    pub fn new(name: impl Into<Cow<'static, str>>, inputs: impl IntoIterator<Item = Var>) -> Self {
        Self { name: name.into(), inputs: inputs.into_iter().map(Some).collect(), ..Self::default() }
    }

    pub fn with(mut self, attribute: &str, value: AttributeValue) -> Self {
        self.attributes.push(Attribute::new(attribute, value));
        self
    }

    pub fn with_role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    pub fn computes(&self) -> bool {
        let mut nested = self.bodies.iter().flat_map(|(_, body)| &body.instructions);
        matches!(self.role, Role::Computation | Role::Impure) || nested.any(Self::computes)
    }

    pub fn make_droppable(&mut self) {
        self.droppable |= self.role == Role::Computation;
        self.bodies.iter_mut().flat_map(|(_, body)| &mut body.instructions).for_each(Self::make_droppable);
    }
}

impl Block<'_> {
    /// Drops the bookkeeping that nothing needs. `used` has a flag for each variable.
    pub fn sweep(&mut self, used: &mut [bool]) {
        self.outputs.iter().for_each(|output| used[output.0 as usize] = true);
        self.instructions.reverse();
        self.instructions.retain_mut(|instruction| instruction.sweep(used));
        self.instructions.reverse();
    }
}

impl Instruction<'_> {
    /// Whether the instruction stays.
    fn sweep(&mut self, used: &mut [bool]) -> bool {
        if self.name == IF {
            let wanted: Vec<_> = self.outputs.iter().map(|output| used[output.0 as usize]).collect();
            for outputs in self.bodies.iter_mut().map(|(_, body)| &mut body.outputs).chain([&mut self.outputs]) {
                let mut wanted = wanted.iter();
                outputs.retain(|_| wanted.next() == Some(&true));
            }
        }
        self.bodies.iter_mut().for_each(|(_, body)| body.sweep(used));
        let stays = (self.role != Role::Bookkeeping && !self.droppable)
            || self.outputs.iter().any(|output| used[output.0 as usize])
            || self.bodies.iter().any(|(_, body)| !body.instructions.is_empty());
        if stays {
            self.inputs.iter().flatten().for_each(|input| used[input.0 as usize] = true);
        }
        stays
    }
}
