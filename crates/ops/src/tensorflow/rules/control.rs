//! Branches, loops, variables and checks.

use opscope_ir::{Kind, Type};

use super::scalars;
use crate::{
    Definition,
    shapes::{Inferred, Site, rules, subgraphs},
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "If" | "StatelessIf" => Definition::control(Kind::If, |engine, node| {
            subgraphs::branch(engine, node, ["then_branch", "else_branch"])
        }),
        "Case" | "StatelessCase" => {
            Definition::control(Kind::If, |engine, node| subgraphs::switch(engine, node, "branches"))
        }
        "While" | "StatelessWhile" => {
            Definition::control(Kind::Loop, |engine, node| subgraphs::repeat(engine, node, ["cond", "body"]))
        }
        "Switch" | "RefSwitch" | "_SwitchN" => Definition::other(|site| {
            let data = site.required(0)?;
            (0..site.output_count()).for_each(|slot| site.set(slot, data.clone()));
            Ok(())
        }),
        "Merge" | "RefMerge" => Definition::other(merge),
        "Assert" | "PrintV2" | "NoOp" => Definition::own(Kind::Assert, |_| Ok(())),
        "AssignVariableOp"
        | "AssignAddVariableOp"
        | "AssignSubVariableOp"
        | "ResourceScatterUpdate"
        | "ResourceScatterAdd"
        | "ResourceScatterNdUpdate"
        | "ResourceStridedSliceAssign"
        | "DisableCopyOnRead"
        | "VarHandleOp"
        | "Placeholder"
        | "PlaceholderV2" => Definition::other(|_| Ok(())),
        "ReadVariableOp" | "Assign" | "AssignAdd" | "AssignSub" | "ScatterUpdate" | "ScatterAdd" => {
            Definition::other(|site| {
                site.set_random();
                rules::unchanged(site)
            })
        }
        "VarIsInitializedOp" | "IsVariableInitialized" => Definition::other(scalars),
        // A branch hands out what a gradient would need in these.
        "OptionalNone" | "OptionalFromValue" => {
            Definition::other(|site| site.set_result(Type::Opaque("variant".into())))
        }
        _ => return None,
    })
}

fn merge(site: &mut Site) -> Inferred {
    let either = (0..site.input_count()).filter_map(|slot| site.input(slot).cloned()).reduce(|a, b| a.join(&b));
    site.set(0, either.unwrap_or_default());
    site.set_shape(1, &[])
}
