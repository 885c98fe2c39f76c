//! The arguments that say what a picture shows and how it looks.

use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::{Annotation, Direction, Error, ExportOptions, Page, Theme};

#[derive(clap::Args)]
pub struct PictureArgs {
    /// Draw every operator, with no modules
    #[arg(long, help_heading = "What to show")]
    flat: bool,
    /// Open N levels of modules, instead of filling a page
    #[arg(long, value_name = "N", conflicts_with_all = ["flat", "around"], help_heading = "What to show")]
    depth: Option<u32>,
    /// Also open the modules whose path or class matches
    #[arg(long, value_name = "GLOB", conflicts_with_all = ["flat", "around"], help_heading = "What to show")]
    expand: Vec<String>,
    /// Keep the matching modules closed
    #[arg(long, value_name = "GLOB", conflicts_with_all = ["flat", "around"], help_heading = "What to show")]
    collapse: Vec<String>,
    /// Draw every instance of a repeated block
    #[arg(long, help_heading = "What to show")]
    unroll: bool,
    /// Draw one module alone
    #[arg(long, value_name = "NAME", help_heading = "What to show")]
    scope: Option<String>,
    /// Draw only the operators near a node, value or module
    #[arg(long, value_name = "NAME", conflicts_with = "scope", help_heading = "What to show")]
    around: Option<String>,
    /// How many steps --around goes each way [default: 3]
    #[arg(long, value_name = "N", requires = "around", help_heading = "What to show")]
    radius: Option<u32>,
    /// Leave out operators of this type, and join their edges
    #[arg(long, value_name = "OP", help_heading = "What to show")]
    hide: Vec<String>,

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
    /// The shape of the page [default: figure]
    #[arg(long, ignore_case = true, help_heading = "Look")]
    #[arg(value_parser = one_of::<Page>(Page::NAMED.map(|choice| choice.0)))]
    page: Option<Page>,
    /// A heading above the picture
    #[arg(long, value_name = "TEXT", help_heading = "Look")]
    title: Option<String>,
    /// Give a box or frame another title
    #[arg(long, value_name = "NAME=TEXT", value_parser = name_and_text, help_heading = "Look")]
    label: Vec<(String, String)>,
    /// Leave out small print
    #[arg(long, value_name = "WHAT", value_delimiter = ',', ignore_case = true, help_heading = "Look")]
    #[arg(value_parser = one_of::<Annotation>(Annotation::NAMED.map(|choice| choice.0)))]
    omit: Vec<Annotation>,
}

impl PictureArgs {
    pub fn options(&self) -> ExportOptions {
        let options = ExportOptions::new().flat(self.flat).direction(self.direction).theme(self.theme);
        let options = self.depth.into_iter().fold(options.unroll(self.unroll), ExportOptions::depth);
        let options = self.expand.iter().fold(options, ExportOptions::expand);
        let options = self.collapse.iter().fold(options, ExportOptions::collapse);
        let options = self.scope.iter().fold(options, ExportOptions::scope);
        let options = self.around.iter().fold(options, ExportOptions::around);
        let options = self.radius.into_iter().fold(options, ExportOptions::radius);
        let options = self.hide.iter().fold(options, ExportOptions::hide);
        let options = self.page.into_iter().fold(options, ExportOptions::page);
        let options = self.title.iter().fold(options, ExportOptions::title);
        let options = self.label.iter().fold(options, |options, (name, text)| options.label(name, text));
        let options = self.omit.iter().copied().fold(options, ExportOptions::omit);
        self.width.into_iter().fold(options, ExportOptions::width)
    }
}

fn name_and_text(argument: &str) -> Result<(String, String), &'static str> {
    let (name, text) = argument.split_once('=').ok_or("write it as NAME=TEXT")?;
    Ok((name.to_owned(), text.to_owned()))
}

/// Parses by `FromStr`, while help and completions list the names. The public types stay free of clap.
pub fn one_of<T>(names: impl IntoIterator<Item = &'static str>) -> impl TypedValueParser<Value = T>
where
    T: FromStr<Err = Error> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names).try_map(|name| name.parse::<T>())
}
