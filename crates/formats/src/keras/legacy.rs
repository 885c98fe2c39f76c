//! The configurations of Keras 1, in the words of Keras 2.

use serde_json::{Map, Value as Json, json};

/// Marks a layer whose arrays are not arranged as today's variables are, and says how many it has.
pub const OLD_ARRAYS: &str = "keras_1_arrays";

const RENAMED: [(&str, &str); 12] = [
    ("atrous_rate", "dilation_rate"),
    ("bias", "use_bias"),
    ("border_mode", "padding"),
    ("filter_length", "kernel_size"),
    ("inner_activation", "recurrent_activation"),
    ("length", "size"),
    ("nb_filter", "filters"),
    ("p", "rate"),
    ("pool_length", "pool_size"),
    ("stride", "strides"),
    ("subsample", "strides"),
    ("subsample_length", "strides"),
];

/// Changes a layer and all in it. Keras 2.0 and 2.1 still had `Merge`, so that goes whatever the version.
pub fn modernize(model: &mut Json) {
    // Early files give no version, so these tell it.
    let is_old = any_layer(model, &|class, config| match class {
        "Dense" | "LSTM" | "GRU" | "SimpleRNN" => config.get("output_dim").is_some(),
        _ => class.starts_with("Convolution") && config.get("nb_filter").is_some(),
    });
    let is_first = is_old && any_layer(model, &|_, config| config["dim_ordering"] == "th");
    modernize_layer(model, is_old.then_some(if is_first { "th" } else { "tf" }));
}

fn any_layer(json: &Json, test: &impl Fn(&str, &Json) -> bool) -> bool {
    match json {
        Json::Array(items) => items.iter().any(|item| any_layer(item, test)),
        Json::Object(members) => {
            json["class_name"].as_str().is_some_and(|class| test(class, &json["config"]))
                || ["config", "layers", "layer"]
                    .iter()
                    .any(|&key| members.get(key).is_some_and(|it| any_layer(it, test)))
        }
        _ => false,
    }
}

/// `order` is that of the axes of images, if the model is from Keras 1.
fn modernize_layer(entry: &mut Json, order: Option<&str>) {
    let Some(class) = entry["class_name"].as_str().map(str::to_owned) else { return };
    let config = match entry.get_mut("config") {
        Some(Json::Object(config)) => config,
        Some(Json::Array(layers)) => return layers.iter_mut().for_each(|layer| modernize_layer(layer, order)),
        _ => return,
    };
    if let Some(Json::Array(layers)) = config.get_mut("layers") {
        return layers.iter_mut().for_each(|layer| modernize_layer(layer, order));
    }
    config.get_mut("layer").into_iter().for_each(|inner| modernize_layer(inner, order));
    if class == "Merge" {
        entry["class_name"] = merging(config).unwrap_or("Merge").into();
    } else if let Some(order) = order {
        let class = match class.as_str() {
            "TimeDistributedDense" => "Dense".to_owned(),
            other => other.trim_start_matches("Atrous").replace("Convolution", "Conv"),
        };
        // These did not save it.
        if ["UpSampling", "ZeroPadding", "Cropping"].iter().any(|it| class.starts_with(it)) && !class.ends_with("1D") {
            config.entry("dim_ordering").or_insert(order.into());
        }
        rename_settings(&class, config);
        if let Some(count) = old_arrays(&class, config) {
            entry[OLD_ARRAYS] = count.into();
        }
        entry["class_name"] = class.into();
    }
}

fn rename_settings(class: &str, config: &mut Map<String, Json>) {
    let units = matches!(class, "Dense" | "LSTM" | "GRU" | "SimpleRNN").then_some(("output_dim", "units"));
    let dtype = (class == "InputLayer").then_some(("input_dtype", "dtype"));
    for (old, new) in RENAMED.into_iter().chain(units).chain(dtype) {
        if let Some(value) = config.remove(old) {
            config.insert(new.to_owned(), value);
        }
    }
    for axes in [&["nb_row", "nb_col"][..], &["kernel_dim1", "kernel_dim2", "kernel_dim3"]] {
        if let Some(lengths) = axes.iter().map(|&axis| config.remove(axis)).collect() {
            config.insert("kernel_size".to_owned(), Json::Array(lengths));
        }
    }
    if let Some(order) = config.remove("dim_ordering") {
        config.insert("data_format".to_owned(), json!(if order == "th" { "channels_first" } else { "channels_last" }));
    }
}

/// Each gate has its own three arrays, and some kernels have their axes in another order or one more of them.
fn old_arrays(class: &str, config: &Map<String, Json>) -> Option<u64> {
    let is_first = config.get("data_format").is_some_and(|format| format == "channels_first");
    let with_bias = 1 + u64::from(config.get("use_bias").is_none_or(|has| has != false));
    match class {
        "LSTM" | "GRU" if config.get("consume_less").is_some_and(|mode| mode == "gpu") => None,
        "LSTM" => Some(12),
        "GRU" => Some(9),
        "Bidirectional" => config.get("layer")?[OLD_ARRAYS].as_u64()?.checked_mul(2),
        "Conv1D" => Some(with_bias),
        "Conv2D" | "Conv3D" if is_first => Some(with_bias),
        _ => None,
    }
}

/// The layer that has taken the place of a `Merge` with this mode.
fn merging(config: &mut Map<String, Json>) -> Option<&'static str> {
    let (class, axes) = match config.get("mode")?.as_str()? {
        "sum" => ("Add", None),
        "mul" => ("Multiply", None),
        "ave" => ("Average", None),
        "max" => ("Maximum", None),
        "concat" => ("Concatenate", Some(("concat_axis", "axis"))),
        "dot" => ("Dot", Some(("dot_axes", "axes"))),
        _ => return None,
    };
    let axes = axes.and_then(|(old, new)| Some((new.to_owned(), config.remove(old)?)));
    config.retain(|key, _| key == "name");
    config.extend(axes);
    Some(class)
}
