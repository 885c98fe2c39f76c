//! Which options apply to which format and style. One that was given and does not apply is never passed over silently.

use opscope_engine::{Direction, Theme};

use crate::{Error, ExportOptions, Format, OverlayOptions, Result, Style};

struct Flag {
    name: &'static str,
    is_given: bool,
    /// The style that it chooses, and the only one in which it means anything.
    style: Option<Style>,
    applies_to: fn(Format) -> bool,
}

fn is_drawn_once(format: Format) -> bool {
    format.is_picture() && format != Format::Html
}

fn is_laid_out(format: Format) -> bool {
    is_drawn_once(format) && format != Format::Dot
}

fn has_colours(format: Format) -> bool {
    format.is_picture() && format != Format::Layout
}

impl ExportOptions {
    fn given_flags(&self) -> Vec<Flag> {
        let options = &self.inner;
        let (operators, values, expression) = (Some(Style::Operators), Some(Style::Values), Some(Style::Expression));
        let flag = |name, is_given, style, applies_to| Flag { name, is_given, style, applies_to };
        let flags = [
            flag("--recursive", options.values.recursive, values, is_drawn_once as fn(Format) -> bool),
            flag("--no-functions", options.values.omit_functions, values, is_drawn_once),
            flag("--net-drawer", options.values.net_drawer, values, is_drawn_once),
            flag("--shapes", !options.values.shapes.is_empty(), values, is_drawn_once),
            flag("--cut", !options.cuts.is_empty(), expression, is_drawn_once),
            flag("--flat", options.flat, None, is_drawn_once),
            flag("--depth", options.depth.is_some(), operators, Format::is_picture),
            flag("--expand", !options.expand.is_empty(), operators, Format::is_picture),
            flag("--collapse", !options.collapse.is_empty(), operators, Format::is_picture),
            flag("--unroll", options.unroll, operators, is_drawn_once),
            flag("--scope", options.scope.is_some(), operators, is_drawn_once),
            flag("--around", options.around.is_some(), operators, is_drawn_once),
            flag("--radius", options.radius.is_some(), None, is_drawn_once),
            flag("--hide", !options.hide.is_empty(), operators, is_drawn_once),
            flag("an overlay", self.overlay != OverlayOptions::new(), operators, Format::is_picture),
            flag("--style", self.style.is_some_and(|style| style != Style::Operators), None, is_drawn_once),
            flag("--direction", options.direction != Direction::default(), None, Format::is_picture),
            flag("--theme", options.theme == Theme::Dark, None, has_colours),
            flag("--theme", options.theme == Theme::Print, None, |format| has_colours(format) && is_drawn_once(format)),
            flag("--width", options.width.is_some(), None, is_drawn_once),
            flag("--page", options.page.is_some(), None, is_laid_out),
            flag("--title", options.annotations.title.is_some(), None, is_laid_out),
            flag("--label", !options.annotations.labels.is_empty(), None, is_laid_out),
            flag("--omit", options.annotations.omitted != Default::default(), None, is_laid_out),
            flag("--prefix", !options.dot.prefix.is_empty(), None, |format| format == Format::Dot),
            flag("--graph-attr", !options.dot.graph_attributes.is_empty(), None, |format| format == Format::Dot),
            flag("--checksums", options.checksums, None, |format| format == Format::Json),
            flag("--infer-shapes", options.infer_shapes, None, |format| format == Format::Onnx),
        ];
        flags.into_iter().filter(|flag| flag.is_given).collect()
    }

    /// The flags that differ from their defaults.
    pub(crate) fn flag_names(&self) -> Vec<&'static str> {
        self.given_flags().iter().map(|flag| flag.name).collect()
    }

    /// The style that was named, or else the one whose settings were given.
    pub(super) fn chosen_style(&self, format: Format) -> Result<Option<Style>> {
        let flags = self.given_flags().into_iter().filter(|_| is_drawn_once(format));
        flags.filter_map(|flag| Some((flag.name, flag.style?))).try_fold(self.style, |chosen, (name, needed)| {
            match chosen {
                Some(other) if other != needed => {
                    Err(Error::new(format!("{name} belongs to --style {}", format!("{needed:?}").to_lowercase())))
                }
                _ => Ok(Some(needed)),
            }
        })
    }

    /// Says which options the format has no use for.
    pub(super) fn ignored_by(&self, format: Format) -> Vec<String> {
        let (mut warnings, mut names) = (Vec::new(), Vec::new());
        for flag in self.given_flags().iter().filter(|flag| !(flag.applies_to)(format)) {
            match Format::all().filter(|&other| (flag.applies_to)(other)).collect::<Vec<_>>()[..] {
                [only] => warnings.push(format!("{} applies only to {}", flag.name, only.to_string().to_uppercase())),
                _ => names.push(flag.name),
            }
        }
        let options = &self.inner;
        let (is_near, is_opened) = (options.around.is_some(), options.depth.is_some() || !options.expand.is_empty());
        let overruled = [
            (options.radius.is_some() && !is_near, "--radius applies only to --around"),
            (is_near && options.unroll, "--around draws no repeats, so it ignores --unroll"),
            (is_near && options.scope.is_some(), "--around ignores --scope"),
            (
                (is_near || options.flat) && (is_opened || !options.collapse.is_empty()),
                "--flat and --around draw no modules, so they ignore --depth, --expand and --collapse",
            ),
        ];
        warnings.extend(overruled.iter().filter(|it| it.0 && is_drawn_once(format)).map(|it| it.1.to_owned()));
        let subject = match format {
            Format::Html => "HTML holds the whole model as modules, so it".to_owned(),
            _ if format.is_picture() => format!("{format} output"),
            _ => format!("{format} output is the whole model and no picture, so it"),
        };
        warnings.extend((!names.is_empty()).then(|| format!("{subject} ignores {}", names.join(", "))));
        warnings
    }
}
