//! The attributes that are honoured. One that is ignored would give a wrong result with no error.

use super::Node;
use crate::nn::NetworkError;

const OF_WINDOWS: [&str; 5] = ["auto_pad", "dilations", "kernel_shape", "pads", "strides"];

impl Node<'_> {
    /// Those that the translation reads, and those that make no difference to what it accepts.
    fn is_honoured(&self, name: &str) -> bool {
        let is_zero = self.integer(name) == Some(0);
        match (self.kind(), name) {
            ("Conv" | "ConvTranspose" | "MaxPool", _) if OF_WINDOWS.contains(&name) => true,
            ("Conv" | "ConvTranspose", "group") | ("ConvTranspose", "output_padding") => true,
            ("MaxPool", "ceil_mode" | "storage_order") => is_zero,
            ("BatchNormalization" | "InstanceNormalization", "epsilon") | ("BatchNormalization", "momentum") => true,
            ("BatchNormalization", "training_mode") => is_zero,
            ("Resize", "mode" | "coordinate_transformation_mode" | "nearest_mode") => true,
            // These two only act in modes that are refused.
            ("Resize", "cubic_coeff_a" | "extrapolation_value") => true,
            ("Resize", "antialias" | "exclude_outside") => is_zero,
            ("Resize", "keep_aspect_ratio_policy") => self.text(name) == Some("stretch"),
            ("Concat" | "Softmax", "axis") => {
                [Some(1), Some(-1 - self.dimensions as i64)].contains(&self.integer(name))
            }
            ("LeakyRelu", "alpha") | ("Dropout", "seed" | "ratio") | ("Shape", "start" | "end") => true,
            _ => false,
        }
    }

    pub(super) fn check_attributes(&self) -> Result<(), NetworkError> {
        if let Some(domain) = self.proto.domain.as_deref().filter(|domain| !["", "ai.onnx"].contains(domain)) {
            return Err(self.unsupported(&format!("the domain {domain}")));
        }
        let mut names = self.proto.attribute.iter().map(|attribute| attribute.name.as_deref().unwrap_or_default());
        names.find(|name| !self.is_honoured(name)).map_or(Ok(()), |name| Err(self.unsupported(&format!("this {name}"))))
    }
}
