//! `opscope fit`

use super::{EXIT_DONE, EXIT_FOUND, picture::one_of, source::ModelSource};
use crate::{Error, FitOptions, Optimizer, Result, output, terminal};

const DETAILS: &str = "\
Examples:
  opscope fit hf://Qwen/Qwen3-8B --dim batch=1 --dim sequence=8192 --memory 24GiB
  opscope fit model.gguf --dim batch=1 --dim sequence=4096 --memory 16GiB --chunk 512
  opscope fit model.gguf --dim batch=1 --dim sequence=2048 --flops 165T --bandwidth 1TB
  opscope fit model.onnx --dim batch=32 --training adamw

Exit status: 1 if the model needs more than --memory, 2 if that cannot be told.";

/// Say how much memory a model needs, what fits in a given memory, and the least time that it takes
#[derive(clap::Args)]
#[command(after_help = DETAILS)]
pub struct Args {
    #[command(flatten)]
    source: ModelSource,
    /// The memory to fit in: bytes, or such as 24GB or 16GiB
    #[arg(long, value_name = "SIZE", value_parser = FitOptions::amount)]
    memory: Option<f64>,
    /// As if the weights were stored in this element type, such as float16, int4 or Q4_K
    #[arg(long, value_name = "TYPE")]
    weights_as: Option<String>,
    /// Likewise for the cache of keys and values [default: the activations' type]
    #[arg(long, value_name = "TYPE")]
    cache_as: Option<String>,
    /// Likewise for floating-point activations
    #[arg(long, value_name = "TYPE")]
    activations_as: Option<String>,
    /// Add gradients, this optimizer's state and saved activations
    #[arg(long, value_name = "OPTIMIZER", ignore_case = true)]
    #[arg(value_parser = one_of::<Optimizer>(Optimizer::NAMED.map(|choice| choice.0)))]
    training: Option<Optimizer>,
    /// Have a language model read its prompt N tokens at a time, as most runtimes do
    #[arg(long, value_name = "N")]
    chunk: Option<u64>,
    /// The device's floating-point operations per second, such as 312T, for a lower bound on time
    #[arg(long, value_name = "N", value_parser = FitOptions::amount)]
    flops: Option<f64>,
    /// The bytes that it reads per second, such as 2TB, likewise
    #[arg(long, value_name = "SIZE", value_parser = FitOptions::amount)]
    bandwidth: Option<f64>,
    /// Print JSON, with every module
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let fit = self.source.read()?.fit(&self.options())?;
        terminal::warn(fit.warnings());
        if self.json { output::print_json(&fit.to_json()) } else { output::print(&fit.styled()) }?;
        if fit.is_undecidable() {
            return Err(Error::new("opscope cannot tell whether the model fits")
                .with_hint("the report says what is not known; --dim and --input-shape set sizes, and --weights-as the weights' type"));
        }
        Ok(if fit.fits() == Some(false) { EXIT_FOUND } else { EXIT_DONE })
    }

    fn options(&self) -> FitOptions {
        let options =
            self.memory.iter().fold(FitOptions::new(), |options, &bytes| options.memory(bytes.round() as u64));
        let options = self.weights_as.iter().fold(options, FitOptions::weights_as);
        let options = self.cache_as.iter().fold(options, FitOptions::cache_as);
        let options = self.activations_as.iter().fold(options, FitOptions::activations_as);
        let options = self.training.into_iter().fold(options, FitOptions::training);
        let options = self.chunk.into_iter().fold(options, FitOptions::chunk);
        let options = self.flops.into_iter().fold(options, FitOptions::flops);
        self.bandwidth.into_iter().fold(options, FitOptions::bandwidth)
    }
}
