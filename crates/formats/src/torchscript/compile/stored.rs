//! The module tree in `data.pkl` and the table in `constants.pkl`, turned into variables.

use std::sync::Arc;

use opscope_ir::{AttributeValue, DType, Quantization, Tensor, Type, WeightRole};
use opscope_ops::torch::DEVICE;

use super::{Compiler, Result, Stop, operators::Arguments, state::Place};
use crate::{
    ReadError,
    pickle::{Object, Tensors},
    torchscript::{
        code::bare_name,
        program::{Instance, Instruction, Known, Var, Weight},
        types,
    },
};

pub(super) fn member_path(owner: &str, name: &str) -> String {
    if owner.is_empty() { name.to_owned() } else { format!("{owner}.{name}") }
}

impl<'a> Compiler<'a> {
    /// Restores the constants and then the top module, whose `__setstate__` methods may use them.
    pub fn restore_archive(
        &mut self,
        (constants, constant_tensors): (Object<'a>, &mut Tensors<'a>),
        (top, tensors): (Object<'a>, &mut Tensors<'a>),
    ) -> std::result::Result<(), ReadError> {
        let no_module = || ReadError::new("the TorchScript archive's data.pkl holds no module");
        let ((package, name), state) = top.callee().zip(top.state()).ok_or_else(no_module)?;
        let instance = self.add_instance(&format!("{package}.{name}"), "", None);
        for (index, constant) in constants.items().enumerate() {
            let var = self.restore(constant, &format!("CONSTANTS.c{index}"), constant_tensors)?;
            self.constants.push(var);
        }
        self.restore_members(instance, state, tensors)?;
        self.restoring = false;
        Ok(())
    }

    pub(super) fn restore(&mut self, object: Object<'a>, path: &str, tensors: &mut Tensors<'a>) -> Result<Var> {
        self.spend(path.len());
        self.nested(|this| {
            let object = object.untagged();
            if let Some(tensor) = tensors.read(object) {
                Ok(this.weight(tensor, path, tensors.quantization(object)))
            } else if let Some((package, name)) = object.callee() {
                this.restore_object(&format!("{package}.{name}"), object, path, tensors)
            } else if object.is_dict() {
                this.restore_dict(object, path, tensors)
            } else if object.is_tuple() || object.is_list() {
                let item = |(index, item)| this.restore_item(item, &format!("{path}.{index}"), tensors);
                let items = object.items().enumerate().map(item).collect::<Result<_>>()?;
                Ok(if object.is_tuple() { this.tuple(items) } else { this.list(items) })
            } else {
                Ok(this.restore_scalar(object))
            }
        })
    }

    /// A container's tensor that is also a parameter, as in an LSTM's `_flat_weights`, goes by that name alone.
    fn restore_item(&mut self, item: Object<'a>, path: &str, tensors: &mut Tensors<'a>) -> Result<Var> {
        let named = tensors.read(item).and_then(|tensor| self.weights_by_tensor.get(&Arc::as_ptr(&tensor)).copied());
        named.map_or_else(|| self.restore(item, path, tensors), Ok)
    }

    fn restore_dict(&mut self, dict: Object<'a>, path: &str, tensors: &mut Tensors<'a>) -> Result<Var> {
        let mut vars = Vec::new();
        for (index, (key, value)) in dict.entries().enumerate() {
            let path = member_path(path, &key.scalar_text().unwrap_or_else(|| index.to_string()));
            vars.extend([self.restore_item(key, &path, tensors)?, self.restore_item(value, &path, tensors)?]);
        }
        Ok(self.dict(&vars))
    }

    fn restore_scalar(&mut self, object: Object) -> Var {
        let text = object.as_str().inspect(|text| self.spend(text.len())).map(AttributeValue::text);
        let value = (object.is_none().then_some(AttributeValue::None))
            .or(object.as_bool().map(AttributeValue::Bool))
            .or(object.as_int().map(AttributeValue::Int))
            .or(object.as_float().map(AttributeValue::Float))
            .or(text);
        match value {
            Some(value) => self.constant(value),
            None => self.emit_one(Instruction::new("prim::Constant", []), Type::Unknown),
        }
    }

    fn restore_object(
        &mut self,
        class: &str,
        object: Object<'a>,
        path: &str,
        tensors: &mut Tensors<'a>,
    ) -> Result<Var> {
        self.spend(class.len());
        match object.state() {
            Some(state) if class.starts_with("__torch__.torch.classes.") => {
                self.restore_packed(class, state, path, tensors)
            }
            Some(state) => {
                let instance = self.add_instance(class, path, Some(self.frame.instance));
                self.restore_members(instance, state, tensors)
            }
            // A device, a complex number, or an enumerator, whose one argument is not in a tuple.
            None => {
                let arguments = object.arguments().into_iter().flat_map(|tuple| tuple.items().take(2).chain([tuple]));
                let text = arguments.filter_map(Object::scalar_text).collect::<Vec<_>>().join(", ");
                Ok(match class {
                    "torch.device" => self.symbol(&text, Type::Opaque(DEVICE.into())),
                    "builtins.complex" => self.symbol(&format!("complex({text})"), Type::Scalar(DType::Complex128)),
                    _ => self.symbol(&format!("{}({text})", bare_name(class)), Type::Opaque(class.into())),
                })
            }
        }
    }

    fn add_instance(&mut self, class: &str, path: &str, parent: Option<usize>) -> usize {
        self.program.instances.push(Instance { parent, path: path.to_owned(), class: class.into(), weights: 0..0 });
        self.program.instances.len() - 1
    }

    fn restore_members(&mut self, instance: usize, state: Object<'a>, tensors: &mut Tensors<'a>) -> Result<Var> {
        let Instance { path, class, .. } = &self.program.instances[instance];
        let (path, class, first_weight) = (path.clone(), class.clone(), self.program.weights.len());
        let var = self.variable(Type::Opaque(class.clone()), Known::Instance(instance));
        let outer = std::mem::replace(&mut self.frame.instance, instance);
        if let Some(function) = self.code.functions.get(&format!("{class}.__setstate__")) {
            let state = self.restore(state, &member_path(&path, "state"), tensors)?;
            match self.inline(function, &Arguments::of([var, state]), instance) {
                Err(Stop::Unfollowable(reason)) => {
                    self.warnings.push(format!("the state of '{path}' cannot be restored, because {reason}"));
                }
                result => drop(result?),
            }
        } else {
            for (name, member) in state.entries().filter_map(|(name, member)| Some((name.as_str()?, member))) {
                let role = self.code.classes.get(&*class).and_then(|class| match class.buffers.contains(name) {
                    true => Some(WeightRole::Buffer),
                    false => member.parameter_role().filter(|_| class.parameters.contains(name)),
                });
                let member = self.restore(member, &member_path(&path, name), tensors)?;
                if let Known::Weight(index) = self.known(member) {
                    self.program.weights[index].role = role;
                }
                self.state.set(Place::Attribute(instance, name), member);
            }
        }
        self.frame.instance = outer;
        self.program.instances[instance].weights = first_weight..self.program.weights.len();
        Ok(var)
    }

    fn weight(&mut self, tensor: Arc<Tensor>, path: &str, quantization: Option<Quantization>) -> Var {
        let var = self.variable(types::TENSOR, Known::Weight(self.program.weights.len()));
        self.weights_by_tensor.entry(Arc::as_ptr(&tensor)).or_insert(var);
        self.program.weights.push(Weight { var, name: path.to_owned(), tensor, quantization, role: None });
        var
    }

    /// A tensor in a `__setstate__` tuple has no name until the code puts it somewhere.
    pub(super) fn rename_weight(&mut self, var: Var, name: String) {
        if let Known::Weight(index) = self.known(var) {
            self.program.weights[index].name = name;
        }
    }
}

impl From<Stop> for ReadError {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Unfollowable(reason) => {
                Self::new(format!("the TorchScript code cannot be followed, because {reason}"))
            }
            Stop::Refused(error) => error,
        }
    }
}
