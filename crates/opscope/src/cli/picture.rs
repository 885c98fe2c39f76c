//! The arguments that say what a picture shows and how it looks.

use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::{Direction, Error, ExportOptions, Theme};

#[derive(clap::Args)]
pub struct PictureArgs {
    /// Draw every operator, with no modules
    #[arg(long, help_heading = "What to show")]
    flat: bool,

    /// Top to bottom, or left to right
    #[arg(long, default_value = "tb", ignore_case = true, help_heading = "Look")]
    #[arg(value_parser = one_of::<Direction>(Direction::NAMED.map(|choice| choice.0)))]
    direction: Direction,
    /// The colours
    #[arg(long, default_value = "light", ignore_case = true, help_heading = "Look")]
    #[arg(value_parser = one_of::<Theme>(Theme::NAMED.map(|choice| choice.0)))]
    theme: Theme,
    /// The picture's width in pixels
    #[arg(long, value_name = "PX", value_parser = clap::value_parser!(u32).range(1..), help_heading = "Look")]
    width: Option<u32>,
}

impl PictureArgs {
    pub fn options(&self) -> ExportOptions {
        let options = ExportOptions::new().flat(self.flat).direction(self.direction).theme(self.theme);
        self.width.into_iter().fold(options, ExportOptions::width)
    }
}

/// Parses by `FromStr`, while help and completions list the names. The public types stay free of clap.
pub fn one_of<T>(names: impl IntoIterator<Item = &'static str>) -> impl TypedValueParser<Value = T>
where
    T: FromStr<Err = Error> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names).try_map(|name| name.parse::<T>())
}
