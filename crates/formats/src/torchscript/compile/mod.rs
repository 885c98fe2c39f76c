//! Follows a method's code without running it, inlining calls, and records each operator that it meets.

mod branches;
mod calls;
mod constants;
mod entry;
mod evident;
mod expressions;
mod loops;
mod operands;
mod operators;
mod packed;
mod state;
mod statements;
mod stored;

use std::{mem, rc::Rc};

use opscope_ir::{AttributeValue, Tensor, Type, limits};
use ruff_python_ast::Expr;
use rustc_hash::FxHashMap;
use state::{Changes, State};

use super::{
    code::{Code, Function},
    program::{Instruction, Known, Program, Var, Variable},
    types,
};
use crate::ReadError;

/// Why some code gives no graph.
pub enum Stop {
    /// The function that holds it becomes one opaque node. This is the reason, as a clause.
    Unfollowable(String),
    Refused(ReadError),
}

type Result<T> = std::result::Result<T, Stop>;

fn unfollowable<T>(reason: impl Into<String>) -> Result<T> {
    Err(Stop::Unfollowable(reason.into()))
}

pub struct Compiler<'a> {
    pub program: Program<'a>,
    /// Warnings that concern no single node.
    pub warnings: Vec<String>,
    code: &'a Code,
    /// What `CONSTANTS.c0` and the rest stand for.
    constants: Vec<Var>,
    weights_by_tensor: FxHashMap<*const Tensor, Var>,
    /// Those of the block that is being made.
    instructions: Vec<Instruction<'a>>,
    state: State<'a>,
    frame: Frame<'a>,
    frames_made: u32,
    /// The calls in progress.
    callers: Vec<Caller<'a>>,
    depth: usize,
    steps_left: usize,
    emitted: usize,
    /// Whether stored objects are still being restored, so that nothing is part of the method yet.
    restoring: bool,
}

struct Caller<'a> {
    function: &'a Function,
    instance: usize,
    first_var: Var,
    /// Whether PyTorch finds something to simplify in it.
    simplified: bool,
    /// Whether more was resolved in it than PyTorch resolves.
    diverged: bool,
}

/// The innermost call.
#[derive(Clone, Copy, Default)]
struct Frame<'a> {
    id: u32,
    function: Option<&'a Function>,
    /// Where in the function the present statement or call starts.
    position: usize,
    instance: usize,
}

/// What some code did, kept apart from the block around it.
struct Isolated<'a, T> {
    result: T,
    instructions: Vec<Instruction<'a>>,
    changes: Changes<'a>,
}

impl<'a> Compiler<'a> {
    /// `size` is that of the code and the pickles, in bytes.
    pub fn new(code: &'a Code, size: usize) -> Self {
        Self {
            program: Program::default(),
            warnings: Vec::new(),
            code,
            constants: Vec::new(),
            weights_by_tensor: FxHashMap::default(),
            instructions: Vec::new(),
            state: State::default(),
            frame: Frame::default(),
            frames_made: 0,
            callers: Vec::new(),
            depth: 0,
            steps_left: limits::unfolding_steps(size),
            emitted: 0,
            restoring: true,
        }
    }

    fn spend(&mut self, steps: usize) {
        self.steps_left = self.steps_left.saturating_sub(steps);
    }

    /// Accounts for reading or copying text.
    fn spend_on_text(&mut self, bytes: usize) {
        self.spend(bytes / 16);
    }

    /// Takes one step of a recursion, unless the file's allowance is spent.
    fn step<T>(&mut self, action: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        const ROOM_FOR_A_STEP: usize = 128 << 10;
        self.spend(1);
        if self.steps_left == 0 {
            return Err(Stop::Refused(ReadError::unfolds_too_far("the archive's calls and shared objects")));
        }
        if self.emitted > limits::OPERATORS {
            return Err(Stop::Refused(ReadError::too_many_operators()));
        }
        stacker::maybe_grow(ROOM_FOR_A_STEP, 8 * ROOM_FOR_A_STEP, || action(self))
    }

    /// Enters a call, a body or a stored container.
    fn nested<T>(&mut self, action: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == limits::NESTING {
            return Err(Stop::Refused(ReadError::too_deep("the archive's calls, blocks or objects")));
        }
        self.depth += 1;
        let result = self.step(action);
        self.depth -= 1;
        result
    }

    fn isolated<T>(&mut self, action: impl FnOnce(&mut Self) -> Result<T>) -> Result<Isolated<'a, T>> {
        let (outer, mark) = (mem::take(&mut self.instructions), self.state.mark());
        let result = action(self);
        self.spend(self.state.mark() - mark);
        let (instructions, changes) = (mem::replace(&mut self.instructions, outer), self.state.undo(mark));
        result.map(|result| Isolated { result, instructions, changes })
    }

    /// Variables are numbered in order, so this tells those made from now on from those made before.
    fn next_var(&self) -> Var {
        Var(self.program.variables.len() as u32)
    }

    fn variable(&mut self, ty: Type, known: Known<'a>) -> Var {
        let (var, (ty, work)) = (self.next_var(), types::bounded(ty));
        self.spend(work);
        self.program.variables.push(Variable { ty, known, evident: false, returned: false, in_tuple: false });
        var
    }

    fn constant(&mut self, value: AttributeValue) -> Var {
        self.variable(types::of_constant(&value), Known::Constant(Rc::new(value)))
    }

    /// A constant that is shown as a bare word, such as a device.
    fn symbol(&mut self, word: &str, ty: Type) -> Var {
        self.spend_on_text(word.len());
        self.variable(ty, Known::Constant(Rc::new(AttributeValue::Symbol(word.to_owned()))))
    }

    fn ty(&self, var: Var) -> &Type {
        &self.program[var].ty
    }

    fn known(&self, var: Var) -> Known<'a> {
        self.program[self.state.latest(var)].known.clone()
    }

    fn annotated(&mut self, annotation: Option<&Expr>) -> Type {
        let (ty, work) = types::bounded(types::annotated(self.code, annotation));
        self.spend(work);
        ty
    }

    /// Appends an instruction with results of the given types.
    fn emit(&mut self, mut instruction: Instruction<'a>, results: impl IntoIterator<Item = Type>) -> Vec<Var> {
        /// An instruction takes about this many times the memory of a variable.
        const STEPS: usize = 4;
        self.spend(STEPS + instruction.inputs.len());
        self.spend_on_text(self.program.instances[self.frame.instance].path.len());
        self.emitted += 1;
        let outputs: Vec<_> = results.into_iter().map(|ty| self.variable(ty, Known::Nothing)).collect();
        instruction.outputs.clone_from(&outputs);
        instruction.instance = self.frame.instance;
        instruction.position = self.frame.function.map(|function| (function, self.frame.position));
        instruction.droppable = self.restoring;
        self.instructions.push(instruction);
        outputs
    }

    fn emit_one(&mut self, instruction: Instruction<'a>, result: Type) -> Var {
        self.emit(instruction, [result])[0]
    }
}
