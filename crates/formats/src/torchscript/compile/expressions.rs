//! Expressions other than calls.

use opscope_ir::{AttributeValue, DType, Type};
use ruff_python_ast::{Expr, ExprSlice, ExprSubscript, Number, UnaryOp};
use ruff_text_size::Ranged;

use super::{Compiler, Result, constants, operators::Arguments, state::Place, unfollowable};
use crate::python_source::dotted_name;
use crate::torchscript::{
    code::{Function, bare_name},
    program::{Instruction, Known, Var},
    types,
};

/// How much of the code a warning quotes.
const QUOTED_CHARACTERS: usize = 40;

impl<'a> Compiler<'a> {
    pub(super) fn expressions(&mut self, expressions: &'a [Expr]) -> Result<Vec<Var>> {
        expressions.iter().map(|expression| self.expression(expression)).collect()
    }

    pub(super) fn expression(&mut self, expression: &'a Expr) -> Result<Var> {
        self.step(|this| match expression {
            Expr::Name(name) if let Some(var) = this.state.get(Place::Local(this.frame.id, &name.id)) => Ok(var),
            _ if let Some(name) = this.global_name(expression) => this.global(&name),
            Expr::Attribute(access) => this.expression(&access.value).and_then(|var| this.attribute(var, &access.attr)),
            Expr::Call(call) => this.call(call, 1),
            Expr::Subscript(subscript) => this.subscript(subscript),
            Expr::Tuple(tuple) => this.expressions(&tuple.elts).map(|vars| this.tuple(vars)),
            Expr::List(list) => this.expressions(&list.elts).map(|vars| this.list(vars)),
            Expr::Dict(dict) if dict.items.iter().all(|item| item.key.is_some()) => {
                let parts = dict.items.iter().flat_map(|item| item.key.iter().chain([&item.value]));
                parts.map(|part| this.expression(part)).collect::<Result<Vec<_>>>().map(|vars| this.dict(&vars))
            }
            _ if is_complex(expression) => Ok(this.symbol(this.text_of(expression), Type::Scalar(DType::Complex128))),
            _ if let Some(value) = literal(expression) => {
                let var = this.constant(value);
                this.program[var].evident = !this.is_in_top_method();
                Ok(var)
            }
            _ => this.not_torchscript(expression),
        })
    }

    pub(super) fn text_of(&self, code: &impl Ranged) -> &'a str {
        &self.frame.function.map_or("", Function::text)[code.range()]
    }

    pub(super) fn not_torchscript<T>(&self, code: &impl Ranged) -> Result<T> {
        let start: String = self.text_of(code).chars().take_while(|&c| c != '\n').take(QUOTED_CHARACTERS).collect();
        unfollowable(format!("it has code of a kind that PyTorch does not save: `{start}`"))
    }

    /// The text of a dotted name that does not start with a local variable.
    pub(super) fn global_name(&self, expression: &'a Expr) -> Option<String> {
        let owners = std::iter::successors(Some(expression), |inner| Some(&*inner.as_attribute_expr()?.value));
        let root = owners.last()?.as_name_expr()?;
        self.state.get(Place::Local(self.frame.id, &root.id)).is_none().then(|| dotted_name(expression))?
    }

    fn global(&mut self, name: &str) -> Result<Var> {
        let (owner, member) = name.rsplit_once('.').unwrap_or(("", name));
        let stored = || self.constants.get(member.strip_prefix('c')?.parse::<usize>().ok()?);
        Ok(match (owner, member) {
            ("", "inf") => self.constant(AttributeValue::Float(f64::INFINITY)),
            ("", "nan") => self.constant(AttributeValue::Float(f64::NAN)),
            ("CONSTANTS", _) if let Some(&var) = stored() => var,
            _ if self.code.has_base(owner, "Enum") => {
                self.symbol(&format!("{}.{member}", bare_name(owner)), Type::Opaque(owner.into()))
            }
            _ if name.starts_with("__torch__.") => self.variable(Type::Unknown, Known::Definition(name.into())),
            _ => return unfollowable(format!("it uses '{name}', which is not defined")),
        })
    }

    pub(super) fn attribute(&mut self, object: Var, name: &'a str) -> Result<Var> {
        if let Known::Instance(instance) = self.known(object) {
            let absent = || unfollowable(format!("it reads the attribute '{name}', which the archive does not hold"));
            return self.state.get(Place::Attribute(instance, name)).map_or_else(absent, Ok);
        }
        let (class, input) = (types::class_name(self.ty(object)).unwrap_or_default(), [self.operand(object)]);
        let (instruction, ty) = match (self.code.has_base(&class, "Enum"), name) {
            (true, "name") => (Instruction::new("prim::EnumName", input), types::TEXT),
            (true, _) => (Instruction::new("prim::EnumValue", input), Type::Unknown),
            (false, _) => {
                let instruction = Instruction::new("prim::GetAttr", input).with("name", AttributeValue::text(name));
                (instruction, self.field_type(&class, name))
            }
        };
        Ok(self.emit_one(instruction, ty))
    }

    pub(super) fn field_type(&mut self, class: &str, name: &str) -> Type {
        let fields = self.code.classes.get(class).map_or(&[][..], |class| &class.fields);
        self.spend(fields.len());
        self.annotated(fields.iter().find(|field| field.name == name).and_then(|field| field.annotation()))
    }

    fn subscript(&mut self, subscript: &'a ExprSubscript) -> Result<Var> {
        let container = self.expression(&subscript.value)?;
        if let Expr::Slice(slice) = &*subscript.slice {
            return self.tuple_slice(container, slice).map_or_else(|| self.not_torchscript(subscript), Ok);
        }
        let index = self.expression(&subscript.slice)?;
        self.frame.position = subscript.start().to_usize();
        let arguments = Arguments::of([container, index]);
        Ok(match (self.known(container), self.ty(container).clone()) {
            (Known::Tuple(_), _) if let Some(item) = self.item(container, index) => item,
            (_, Type::Tuple(elements)) => {
                let at = self.scalar(index).and_then(|index| constants::position(index.as_int()?, elements.len()));
                let item = self.operator("prim::TupleIndex", &arguments, 1);
                self.program[item].ty =
                    at.map_or_else(|| (*types::common(elements.iter())).clone(), |at| elements[at].clone());
                item
            }
            (Known::Instance(_), _) => {
                let instruction = self.unknown_operator("prim::ModuleContainerIndex", &arguments);
                self.emit_one(instruction, Type::Unknown)
            }
            _ => self.operator("aten::__getitem__", &arguments, 1),
        })
    }

    /// Only tuples are sliced with brackets, and with constant bounds.
    fn tuple_slice(&mut self, tuple: Var, slice: &ExprSlice) -> Option<Var> {
        let bound = |bound: &Option<Box<Expr>>| literal(bound.as_deref()?)?.as_int();
        let (start, end) = (bound(&slice.lower)?, bound(&slice.upper).filter(|_| slice.step.is_none())?);
        let range = usize::try_from(start).ok()?..usize::try_from(end).ok()?;
        let ty = match (self.known(tuple), self.ty(tuple)) {
            (Known::Tuple(items), _) => return Some(self.tuple(items.vars.get(range)?.to_vec())),
            (_, Type::Tuple(elements)) => Type::Tuple(elements.get(range)?.into()),
            _ => Type::Unknown,
        };
        let instruction = Instruction::new("prim::TupleSlice", [self.operand(tuple)]);
        Some(
            self.emit_one(
                instruction.with("beg", AttributeValue::Int(start)).with("end", AttributeValue::Int(end)),
                ty,
            ),
        )
    }
}

fn literal(expression: &Expr) -> Option<AttributeValue> {
    Some(match expression {
        Expr::NoneLiteral(_) => AttributeValue::None,
        Expr::BooleanLiteral(boolean) => AttributeValue::Bool(boolean.value),
        Expr::StringLiteral(text) => AttributeValue::text(text.value.to_str()),
        Expr::NumberLiteral(number) => match &number.value {
            // The least integer is written as the negation of one that is too large.
            Number::Int(value) => AttributeValue::Int(value.as_u64()? as i64),
            Number::Float(value) => AttributeValue::Float(*value),
            Number::Complex { .. } => return None,
        },
        Expr::Name(name) if matches!(name.id.as_str(), "inf" | "nan") => AttributeValue::Float(name.id.parse().ok()?),
        Expr::UnaryOp(unary) if unary.op == UnaryOp::USub && !unary.operand.is_unary_op_expr() => {
            constants::unary("neg", &literal(&unary.operand)?)?
        }
        _ => return None,
    })
}

/// Whether it is written like `1.+2.j`.
fn is_complex(expression: &Expr) -> bool {
    let Expr::BinOp(sum) = expression else { return false };
    let imaginary = sum.right.as_unary_op_expr().map_or(&sum.right, |negated| &negated.operand);
    literal(&sum.left).is_some()
        && match &**imaginary {
            Expr::NumberLiteral(number) => number.value.is_complex(),
            other => other.as_name_expr().is_some_and(|name| matches!(name.id.as_str(), "infj" | "nanj")),
        }
}
