//! Keyword arguments as option builders. A keyword that is absent or `None` keeps its default.

use std::{num::NonZeroU32, path::PathBuf, str::FromStr};

use opscope::{
    DiffOptions, EditOptions, ExportOptions, ExtractOptions, FitOptions, OpenOptions, OverlayOptions, ViewerOptions,
};
use pyo3::{
    conversion::FromPyObjectOwned,
    prelude::*,
    types::{PyDict, PyString},
};

use crate::error::{OrRaise, error};

pub type Keywords<'py> = Bound<'py, PyDict>;

/// An option builder, and the keywords to fill it from.
struct Filling<'a, 'py, O>(O, &'a Keywords<'py>);

impl<'py, O> Filling<'_, 'py, O> {
    /// Applies each of the items into which `split` turns the keyword's value.
    fn fill<T>(
        self,
        keyword: &str,
        split: impl FnOnce(&Bound<'py, PyAny>) -> PyResult<Vec<T>>,
        set: impl FnMut(O, T) -> O,
    ) -> PyResult<Self> {
        let Some(value) = self.1.get_item(keyword)?.filter(|value| !value.is_none()) else { return Ok(self) };
        Ok(Self(split(&value)?.into_iter().fold(self.0, set), self.1))
    }

    fn one<T: Expected<'py>>(self, keyword: &str, set: impl FnMut(O, T) -> O) -> PyResult<Self> {
        self.fill(keyword, |value| Ok(vec![expect(keyword, value)?]), set)
    }

    fn choice<T: FromStr<Err = opscope::Error>>(self, keyword: &str, set: impl FnMut(O, T) -> O) -> PyResult<Self> {
        self.fill(keyword, |value| Ok(vec![expect::<String>(keyword, value)?.parse().or_raise()?]), set)
    }

    /// A number, or text such as `24GB`.
    fn amount(self, keyword: &str, set: impl FnMut(O, f64) -> O) -> PyResult<Self> {
        let amount = |value: &Bound<'py, PyAny>| {
            FitOptions::amount(value.str()?.to_cow()?.as_ref())
                .map_err(|_| refusal(keyword, "a number or like '24GB'", value))
        };
        self.fill(keyword, |value| Ok(vec![amount(value)?]), set)
    }

    /// One string, or any number of them.
    fn names(self, keyword: &str, set: impl FnMut(O, String) -> O) -> PyResult<Self> {
        self.fill(keyword, |value| strings(keyword, value), set)
    }

    fn choices<T: FromStr<Err = opscope::Error>>(self, keyword: &str, set: impl FnMut(O, T) -> O) -> PyResult<Self> {
        self.fill(keyword, |value| strings(keyword, value)?.iter().map(|name| name.parse().or_raise()).collect(), set)
    }

    fn mapping<T: Expected<'py>>(self, keyword: &str, mut set: impl FnMut(O, String, T) -> O) -> PyResult<Self> {
        let entry = |entry: Bound<'py, PyAny>| {
            let (name, value): (Bound<'py, PyAny>, Bound<'py, PyAny>) = entry.extract()?;
            let name: String = expect(&format!("each key of {keyword}"), &name)?;
            expect(&format!("{keyword}[{name:?}]"), &value).map(|value| (name, value))
        };
        let split = |value: &Bound<'py, PyAny>| {
            let items = value.call_method0("items").map_err(|_| refusal(keyword, "a dict", value))?;
            items.try_iter()?.map(|item| entry(item?)).collect()
        };
        self.fill(keyword, split, |options, (name, value)| set(options, name, value))
    }
}

fn strings(keyword: &str, value: &Bound<'_, PyAny>) -> PyResult<Vec<String>> {
    match value.try_iter() {
        Ok(items) if !value.is_instance_of::<PyString>() => items.map(|item| expect(keyword, &item?)).collect(),
        _ => Ok(vec![expect(keyword, value)?]),
    }
}

/// A type of option, with the words for it.
trait Expected<'py>: FromPyObjectOwned<'py> {
    const WORDS: &'static str;
}

macro_rules! expected {
    ($($ty:ty => $words:literal,)*) => {$(
        impl Expected<'_> for $ty {
            const WORDS: &'static str = $words;
        }
    )*};
}

expected! {
    bool => "True or False",
    u16 => "a whole number from 0 to 65535",
    u32 => "a whole number, 0 or more",
    u64 => "a whole number, 0 or more",
    NonZeroU32 => "a whole number, 1 or more",
    Vec<u64> => "a sequence of whole numbers, 0 or more",
    f64 => "a number",
    String => "a string",
    PathBuf => "a path",
}

fn expect<'py, T: Expected<'py>>(subject: &str, value: &Bound<'py, PyAny>) -> PyResult<T> {
    value.extract().map_err(|_| refusal(subject, T::WORDS, value))
}

fn refusal(subject: &str, expected: &str, value: &Bound<'_, PyAny>) -> PyErr {
    error(format!("{subject} must be {expected}, not {:.60}", format!("{value:?}")), None)
}

pub fn open(keywords: &Keywords<'_>) -> PyResult<OpenOptions> {
    let filled = Filling(OpenOptions::new(), keywords)
        .mapping("dims", OpenOptions::dim)?
        .mapping::<Vec<u64>>("input_shapes", OpenOptions::input_shape)?
        .one::<String>("entry", OpenOptions::entry)?
        .one::<PathBuf>("data_folder", OpenOptions::data_folder)?;
    crate::lending::add_lenders(filled.0, keywords)
}

pub fn export(keywords: &Keywords<'_>) -> PyResult<ExportOptions> {
    let filled = Filling(ExportOptions::new().overlay(overlay(keywords)?), keywords)
        .choice("format", ExportOptions::format)?
        .one("flat", ExportOptions::flat)?
        .one("depth", ExportOptions::depth)?
        .names("expand", ExportOptions::expand)?
        .names("collapse", ExportOptions::collapse)?
        .one("unroll", ExportOptions::unroll)?
        .one::<String>("scope", ExportOptions::scope)?
        .one::<String>("around", ExportOptions::around)?
        .one("radius", ExportOptions::radius)?
        .names("hide", ExportOptions::hide)?
        .choice("direction", ExportOptions::direction)?
        .choice("theme", ExportOptions::theme)?
        .one("width", |options, pixels: NonZeroU32| options.width(pixels.get()))?
        .choice("page", ExportOptions::page)?
        .one::<String>("title", ExportOptions::title)?
        .mapping::<String>("labels", ExportOptions::label)?
        .choices("omit", ExportOptions::omit)?
        .choice("style", ExportOptions::style)?
        .one("recursive", ExportOptions::recursive)?
        .one("functions", ExportOptions::functions)?
        .one("net_drawer", ExportOptions::net_drawer)?
        .mapping::<Vec<u64>>("shapes", ExportOptions::observed_shape)?
        .names("cut", ExportOptions::cut)?
        .one::<String>("prefix", ExportOptions::prefix)?
        .mapping::<String>("graph_attrs", ExportOptions::graph_attribute)?
        .one("checksums", ExportOptions::checksums)?
        .one("infer_shapes", ExportOptions::infer_shapes)?;
    Ok(filled.0)
}

pub fn extract(keywords: &Keywords<'_>) -> PyResult<ExtractOptions> {
    let filled = Filling(ExtractOptions::new(), keywords)
        .names("inputs", ExtractOptions::input)?
        .names("outputs", ExtractOptions::output)?
        .one::<String>("scope", ExtractOptions::scope)?
        .names("tap", ExtractOptions::tap)?;
    Ok(filled.0)
}

pub fn diff(keywords: &Keywords<'_>) -> PyResult<DiffOptions> {
    let filled = Filling(DiffOptions::new(), keywords)
        .one("tolerance", DiffOptions::tolerance)?
        .one("weights", DiffOptions::weights)?
        .one("strict_names", DiffOptions::strict_names)?;
    Ok(filled.0)
}

pub fn edit(keywords: &Keywords<'_>) -> PyResult<EditOptions> {
    let axes = |value: &Bound<'_, PyAny>| value.extract::<Vec<(String, i64, String)>>();
    let filled = Filling(EditOptions::new(), keywords)
        .mapping::<String>("rename", EditOptions::rename)?
        .fill("free", axes, |options, (input, axis, name)| options.free(input, axis, name))?
        .mapping("dims", EditOptions::dim)?
        .mapping::<Vec<u64>>("input_shapes", EditOptions::input_shape)?
        .names("bypass", EditOptions::bypass)?;
    Ok(filled.0)
}

pub fn fit(keywords: &Keywords<'_>) -> PyResult<FitOptions> {
    let filled = Filling(FitOptions::new(), keywords)
        .amount("memory", |options, bytes| options.memory(bytes.round() as u64))?
        .one::<String>("weights_as", FitOptions::weights_as)?
        .one::<String>("cache_as", FitOptions::cache_as)?
        .one::<String>("activations_as", FitOptions::activations_as)?
        .choice("training", FitOptions::training)?
        .one("chunk", FitOptions::chunk)?
        .amount("flops", FitOptions::flops)?
        .amount("bandwidth", FitOptions::bandwidth)?;
    Ok(filled.0)
}

pub fn viewer(keywords: &Keywords<'_>) -> PyResult<ViewerOptions> {
    let filled = Filling(ViewerOptions::new().overlay(overlay(keywords)?), keywords)
        .one::<String>("host", ViewerOptions::host)?
        .one("port", ViewerOptions::port)?
        .names("allow_host", ViewerOptions::allow_host)?;
    Ok(filled.0)
}

pub fn overlay(keywords: &Keywords<'_>) -> PyResult<OverlayOptions> {
    let filled = Filling(OverlayOptions::new(), keywords)
        .one::<String>("color_by", OverlayOptions::color_by)?
        .one::<PathBuf>("data", OverlayOptions::data)?
        .one::<PathBuf>("values", OverlayOptions::values)?;
    Ok(filled.0)
}
