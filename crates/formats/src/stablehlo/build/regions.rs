//! Regions as bodies.

use opscope_ir::{Attribute, AttributeValue, ValueId};

use super::{Builder, Built, Frame, is_terminator};
use crate::stablehlo::syntax::{Operation, Region};

/// The operator that a reduction's region applies to its two arguments, if it does nothing else.
pub fn only_operator<'a>(operation: &Operation<'a>) -> Option<&'a str> {
    let reduces = matches!(
        operation.name.split_once("hlo."),
        Some((_, "reduce" | "reduce_window" | "all_reduce" | "reduce_scatter" | "scatter"))
    );
    let [Region { arguments, operations }] = &operation.regions[..] else { return None };
    let ([first, second], [applied, returned]) = (&arguments[..], &operations[..]) else { return None };
    let reads =
        |operation: &Operation, names: &[&str]| operation.operands.iter().map(|it| it.name).eq(names.iter().copied());
    let is_plain =
        applied.attributes.is_empty() && applied.regions.is_empty() && reads(applied, &[first.name, second.name]);
    (reduces && is_plain && reads(returned, &[applied.results.first()?.0])).then_some(applied.name)
}

/// For a loop, the operands that its body hands back unchanged. It then reads those from outside, as what they are.
pub fn passed_through(operation: &Operation, operands: &[ValueId]) -> Vec<Option<ValueId>> {
    let [test, body] = &operation.regions[..] else { return Vec::new() };
    let returned = body.operations.last().filter(|last| is_terminator(last)).map_or(&[][..], |last| &last.operands);
    let counts = [test.arguments.len(), body.arguments.len(), returned.len()];
    if !operation.name.ends_with("hlo.while") || counts != [operands.len(); 3] {
        return Vec::new();
    }
    (0..operands.len())
        .map(|slot| (body.arguments[slot].name == returned[slot].name).then_some(operands[slot]))
        .collect()
}

impl<'a> Builder<'a> {
    pub(super) fn bodies(
        &mut self,
        frame: &mut Frame<'a>,
        operation: &'a Operation<'a>,
        operands: &[ValueId],
        passed: &[Option<ValueId>],
    ) -> Built<Vec<Attribute>> {
        let own = operation.name.split_once("hlo.").map_or("", |(_, own)| own);
        let names: &[&str] = match own {
            "while" => &["cond", "body"],
            "if" => &["true_branch", "false_branch"],
            "select_and_scatter" => &["select", "scatter"],
            "sort" => &["comparator"],
            "scatter" => &["update_computation"],
            _ => &["body"],
        };
        let mut bodies = Vec::new();
        for (position, region) in operation.regions.iter().enumerate() {
            let name = match names.get(position) {
                Some(name) if operation.regions.len() == names.len() && own != "case" => (*name).to_owned(),
                _ => format!("{}_{position}", if own == "case" { "branch" } else { "region" }),
            };
            let graph = self.model.add_graph(&*name);
            self.spend(1 + region.arguments.len())?;
            for (slot, argument) in region.arguments.iter().enumerate() {
                match passed.get(slot).copied().flatten() {
                    Some(outer) => _ = frame.values.insert(argument.name, vec![outer]),
                    None => {
                        _ = self.argument(
                            frame,
                            graph,
                            argument,
                            operands.get(slot).copied().filter(|_| own == "while"),
                        )
                    }
                }
            }
            let returned = self.deeper(|builder| builder.block(frame, graph, &region.operations))?;
            let is_kept = |slot: usize| position == 0 || passed.get(slot).is_none_or(Option::is_none);
            self.model[graph].outputs =
                returned.into_iter().enumerate().filter(|it| is_kept(it.0)).map(|it| it.1).collect();
            bodies.push(Attribute::new(name, AttributeValue::Graph(graph)));
        }
        Ok(match own {
            "case" => {
                vec![Attribute::new("branches", AttributeValue::List(bodies.into_iter().map(|it| it.value).collect()))]
            }
            _ => bodies,
        })
    }
}
