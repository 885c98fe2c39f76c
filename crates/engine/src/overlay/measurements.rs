//! An overlay as tables: modules and operators ranked by it, and the values of a run.

use std::fmt;

use opscope_ir::{GraphId, NodeId, Owner, SecondaryMap, ValueId};
use opscope_passes::modules::{GroupId, GroupKind};
use opscope_view::{
    Layers, Quantity,
    numbers::{compact, percent},
};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{
    OverlayOptions,
    arrays::in_order_of_execution,
    run::{Fault, Run},
    significant,
};
use crate::{
    Control, Error, Model, Result,
    info::{node_name, shortened},
    json::document,
    styled::{
        ACCENT, Cell, ERROR, FAINT, Table,
        numbers::{bar, grouped},
        printable, section,
    },
};

const RANKS_SHOWN: usize = 15;
const BAR_WIDTH: usize = 12;

/// An overlay as tables. It displays as the text of `opscope info --data` and `--values`.
#[derive(Debug, Serialize)]
#[serde(transparent)]
pub struct Measurements {
    report: Report,
}

#[derive(Debug, Serialize)]
struct Report {
    #[serde(flatten)]
    ranks: Option<Ranks>,
    #[serde(flatten)]
    run: Option<Values>,
    warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
struct Ranks {
    column: String,
    total: f64,
    modules: Vec<Rank>,
    operator_types: Vec<Rank>,
    nodes: Vec<Rank>,
    notes: Vec<String>,
    #[serde(skip)]
    spell: fn(f64) -> String,
}

#[derive(Debug, Default, Serialize)]
struct Rank {
    name: String,
    /// A module's class, or a node's operator.
    class: String,
    amount: f64,
    share: f64,
    /// `null` unless it is a number.
    macs: Option<u64>,
    /// With unset dimensions at nominal sizes.
    macs_share: Option<f64>,
}

#[derive(Debug, Serialize)]
struct Values {
    first_infinity: Option<ValueRow>,
    first_nan: Option<ValueRow>,
    values: Vec<ValueRow>,
    #[serde(skip)]
    origins: Vec<String>,
}

#[derive(Debug, Serialize)]
struct ValueRow {
    name: String,
    module: String,
    dtype: &'static str,
    shape: Vec<u64>,
    min: Option<f64>,
    max: Option<f64>,
    mean: Option<f64>,
    std: Option<f64>,
    zeros: u64,
    nans: u64,
    infinities: u64,
}

impl Model {
    /// Ranks modules and operators by a table, a profile or a cost, and tabulates the values of a run.
    pub fn measurements(&self, overlay: &OverlayOptions) -> Result<Measurements> {
        let (model, mut layers, mut warnings) = (self.expanded(), Layers::default(), Vec::new());
        self.read_colours(overlay, &mut layers, &mut warnings)?;
        let run =
            overlay.values.as_ref().map(|file| Run::read(self, file, &mut warnings).map_err(|it| it.about(&file.name)));
        let run = run.transpose()?.map(|run| Values::new(model, &run));
        let ranks = layers.quantity.as_ref().map(|quantity| Ranks::new(model, &layers, quantity));
        if layers.marking.is_some() {
            return Err(Error::new("a comparison has no amounts to rank").with_hint("draw it with the model instead"));
        }
        if ranks.is_none() && run.is_none() {
            let error = Error::new("there are no measurements to list");
            return Err(error.pointing_to("give a table or a profile with ", Control::Data, ""));
        }
        Ok(Measurements { report: Report { ranks, run, warnings } })
    }
}

impl Ranks {
    fn new(model: &Model, layers: &Layers, quantity: &Quantity) -> Self {
        let (ir, outline, total) = (&model.ir, model.outline(), layers.total(&model.ir, quantity));
        let (main, root) = (&ir.main().nodes, outline.root(GraphId::MAIN));
        let macs = |node| model.costs().macs_of(model.shapes(), node);
        let nominal = |nodes: &[NodeId]| nodes.iter().map(|&it| model.costs().at_nominal_sizes(macs(it))).sum::<f64>();
        let all_macs = Some(nominal(main)).filter(|&all| all > 0.0 && main.iter().all(|&node| macs(node).is_known()));
        let with_bodies = |node: NodeId| {
            let bodies = ir[node].bodies().filter(|_| !quantity.includes_bodies);
            let inner = bodies.flat_map(|(_, body)| ir.graphs_within(body)).flat_map(|body| &ir[body].nodes);
            inner.chain([&node]).map(|&node| quantity.amounts[node]).sum::<f64>()
        };
        let rank = |name: &str, class: &str, nodes: &[NodeId], beyond: f64| {
            let amount = beyond + nodes.iter().map(|&node| with_bodies(node)).sum::<f64>();
            let fixed = |sum: u64, &node: &NodeId| sum.checked_add(macs(node).fixed()?.unsigned_abs());
            let is_main = nodes.iter().all(|&node| ir[ir[node].graph].owner == Owner::Model);
            Rank {
                name: name.to_owned(),
                class: class.to_owned(),
                amount,
                share: (amount.abs() / total).min(1.0),
                macs: nodes.iter().try_fold(0, fixed),
                macs_share: all_macs.filter(|_| is_main).map(|all| nominal(nodes) / all),
            }
        };
        // All calls of a module count together, and a group that wraps another of its path counts once.
        let mut firsts = FxHashMap::default();
        let mut modules = SecondaryMap::<GroupId, (Vec<NodeId>, f64)>::new();
        let mut around = |group| {
            let is_module =
                |&id: &GroupId| id != root && outline[id].kind == GroupKind::Module && !outline[id].synthetic;
            let modules = outline.ancestors(group).filter(is_module);
            let mut modules: Vec<_> = modules.map(|id| *firsts.entry(&outline[id].path).or_insert(id)).collect();
            modules.dedup();
            modules
        };
        for &node in main {
            around(outline.group_of(node)).into_iter().for_each(|module| modules[module].0.push(node));
        }
        for &(group, amount) in &quantity.of_modules {
            around(group).into_iter().for_each(|module| modules[module].1 += amount);
        }
        let modules =
            modules.iter().map(|(id, (nodes, rest))| rank(&outline[id].path, &outline[id].class, nodes, *rest));
        let mut by_type = main.clone();
        by_type.sort_by_key(|&node| &ir.op(node).key);
        let types = by_type.chunk_by(|&a, &b| ir.op(a).key == ir.op(b).key);
        Self {
            column: quantity.title.clone(),
            total,
            modules: largest_first(modules),
            operator_types: largest_first(types.map(|nodes| rank(&ir.op(nodes[0]).key, "", nodes, 0.0))),
            nodes: largest_first(ir.nodes.keys().map(|node| rank(node_name(ir, node), &ir.op(node).key, &[node], 0.0))),
            notes: layers.footnotes.clone(),
            spell: quantity.spell,
        }
    }

    fn text(&self, all: bool) -> String {
        let notes: String = self.notes.iter().map(|note| format!("{}\n", printable(note))).collect();
        let lists =
            [("Modules", &self.modules), ("Types of operator", &self.operator_types), ("Operators", &self.nodes)];
        let sections = lists.into_iter().filter(|(_, ranks)| !ranks.is_empty()).map(|(title, ranks)| {
            let shown = if all { ranks.len() } else { ranks.len().min(RANKS_SHOWN) };
            let mut table = Table::default();
            let headings = ["", "", &self.column, "share", "", "MACs", "of MACs"];
            table.row(headings.map(|heading| Cell::right(heading).styled(FAINT)));
            ranks[..shown].iter().for_each(|rank| table.row(rank.cells(self.spell)));
            let more =
                (shown < ranks.len()).then(|| format!("{} more with --nodes", grouped((ranks.len() - shown) as u64)));
            section(title, &more.unwrap_or_default(), table)
        });
        notes + &sections.collect::<String>()
    }
}

fn largest_first(ranks: impl Iterator<Item = Rank>) -> Vec<Rank> {
    let mut ranks: Vec<_> = ranks.filter(|rank| rank.amount != 0.0).collect();
    ranks.sort_by(|a, b| b.amount.abs().total_cmp(&a.amount.abs()));
    ranks
}

impl Rank {
    fn cells(&self, spell: fn(f64) -> String) -> [Cell; 7] {
        [
            Cell::left(shortened(&self.name)),
            Cell::left(shortened(&self.class)).styled(FAINT),
            Cell::right(spell(self.amount)),
            Cell::right(percent(self.share)),
            Cell::left(bar((self.share * 1000.0).round() as u64, 1000, BAR_WIDTH)).styled(ACCENT),
            Cell::right(self.macs.filter(|&macs| macs > 0).map(compact).unwrap_or_default()),
            Cell::right(self.macs_share.filter(|&share| share > 0.0).map(percent).unwrap_or_default()),
        ]
    }
}

impl Values {
    fn new(model: &Model, run: &Run<'_>) -> Self {
        let row = |value: ValueId| {
            let (member, statistics) = run.arrays[value].as_ref()?;
            let of_producer = || Some(model.authored_module(model.ir[value].producer()?));
            Some(ValueRow {
                name: model.ir[value].name.clone(),
                module: if member.is_of_module { member.name.clone() } else { of_producer().unwrap_or_default() },
                dtype: member.element.dtype.name(),
                shape: member.dims.clone(),
                min: statistics.min(),
                max: statistics.max(),
                mean: statistics.mean(),
                std: statistics.deviation(),
                zeros: statistics.zeros,
                nans: statistics.nans,
                infinities: statistics.infinities(),
            })
        };
        Self {
            first_infinity: run.first(Fault::Infinity).and_then(row),
            first_nan: run.first(Fault::Nan).and_then(row),
            values: in_order_of_execution(model).into_iter().filter_map(row).collect(),
            origins: run.origins().collect(),
        }
    }

    fn text(&self) -> String {
        let mut table = Table::default();
        let texts = ["Name", "Module", "Type"].map(Cell::left).into_iter();
        let figures = ["min", "max", "mean", "std", "zeros", "NaN", "infinite"].map(Cell::right);
        table.row(texts.chain(figures).map(|heading| heading.styled(FAINT)));
        for row in &self.values {
            let count = |count: u64| Cell::right(if count == 0 { String::new() } else { grouped(count) });
            let ty = Cell::left(format!("{}{:?}", row.dtype, row.shape)).styled(ACCENT);
            let figures =
                [row.min, row.max, row.mean, row.std].map(|it| Cell::right(it.map(significant).unwrap_or_default()));
            let counts = [count(row.zeros), count(row.nans).styled(ERROR), count(row.infinities).styled(ERROR)];
            let texts = [Cell::left(shortened(&row.name)), Cell::left(shortened(&row.module)), ty];
            table.row(texts.into_iter().chain(figures).chain(counts));
        }
        let origins: String =
            self.origins.iter().map(|it| format!("{ERROR}The {}{ERROR:#}\n", printable(it))).collect();
        section("Values", "in the order of execution", table) + if origins.is_empty() { "" } else { "\n" } + &origins
    }
}

impl Measurements {
    /// What matched nothing in the model.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.report.warnings.iter().map(String::as_str)
    }

    /// The document that `opscope info --json` prints with `--data` or `--values`.
    pub fn to_json(&self) -> String {
        document(self)
    }

    /// The text with its styles. Unless it has `all` rows, each ranking has its first.
    #[doc(hidden)]
    pub fn styled(&self, all: bool) -> String {
        let Report { ranks, run, .. } = &self.report;
        let parts = [ranks.as_ref().map(|ranks| ranks.text(all)), run.as_ref().map(Values::text)];
        parts.into_iter().flatten().collect::<String>().trim_start_matches('\n').to_owned()
    }
}

impl fmt::Display for Measurements {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", crate::styled::plain(&self.styled(false)))
    }
}
