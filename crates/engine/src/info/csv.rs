//! The conventions of the table of operators as CSV, which overlays read back.

pub const HEADER: [&str; 9] =
    ["name", "op", "graph", "outputs", "types", "parameters", "weight_bytes", "macs", "activation_bytes"];

/// The column in which an operator's figure includes those of its bodies.
pub const WITH_BODIES: &str = "macs";

/// The columns that hold formulas while a dimension is unset.
pub const FORMULAS: [&str; 2] = ["macs", "activation_bytes"];

pub const BETWEEN_OUTPUTS: &str = "; ";

fn is_formula(text: &str) -> bool {
    text.trim_start().starts_with(['=', '+', '-', '@'])
}

/// Keeps a spreadsheet from running a model's text as a formula.
pub fn inert(text: &str) -> String {
    if is_formula(text) { format!("'{text}") } else { text.to_owned() }
}

/// The text that was made [`inert`].
pub fn active(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| is_formula(text)).unwrap_or(cell)
}
