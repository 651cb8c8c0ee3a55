//! Writes small ONNX graphs.

use rten_onnx::onnx::*;

pub struct Graph(GraphProto);

pub enum Attribute {
    Integer(i64),
    Integers(Vec<usize>),
    Text(&'static str),
}

impl Graph {
    /// Its input is named `x`, and its output is the last node's.
    pub fn new(channels: usize, dimensions: usize) -> Self {
        let dim = (0..2 + dimensions)
            .map(|axis| Dimension { dim_value: (axis == 1).then_some(channels as i64), ..Default::default() })
            .collect();
        let tensor_type =
            Some(TypeProtoTensor { elem_type: Some(DataType::FLOAT), shape: Some(TensorShapeProto { dim }) });
        let input =
            ValueInfoProto { name: Some("x".into()), r#type: Some(TypeProto { tensor_type, ..Default::default() }) };
        Self(GraphProto { input: vec![input], ..Default::default() })
    }

    pub fn constant(&mut self, dims: &[usize], values: &[f32]) -> String {
        let (name, dims) = (format!("constant{}", self.0.initializer.len()), dims.iter().map(|&n| n as i64).collect());
        self.0.initializer.push(TensorProto {
            name: Some(name.clone()),
            dims,
            data_type: Some(DataType::FLOAT),
            float_data: values.into(),
            ..Default::default()
        });
        name
    }

    /// A constant whose values lie in a file beside the graph's, after some other bytes.
    pub fn external(&mut self, dims: &[usize], values: &[f32], file: &std::path::Path) -> String {
        std::fs::write(file, [&[9; 4], bytemuck::cast_slice(values)].concat()).unwrap();
        let name = self.constant(dims, &[]);
        let location = file.file_name().unwrap().to_str().unwrap();
        let entry =
            |(key, value): (&str, &str)| StringStringEntryProto { key: Some(key.into()), value: Some(value.into()) };
        self.0.initializer.last_mut().unwrap().external_data =
            [("location", location), ("offset", "4")].map(entry).into();
        name
    }

    pub fn node(&mut self, kind: &str, inputs: &[&str], attributes: Vec<(&str, Attribute)>) -> String {
        let attribute = attributes.into_iter().map(|(name, value)| {
            let named = AttributeProto { name: Some(name.into()), ..Default::default() };
            match value {
                Attribute::Integer(i) => AttributeProto { i: Some(i), ..named },
                Attribute::Integers(all) => {
                    AttributeProto { ints: all.into_iter().map(|i| i as i64).collect(), ..named }
                }
                Attribute::Text(text) => AttributeProto { s: Some(text.into()), ..named },
            }
        });
        let (name, input) = (format!("tensor{}", self.0.node.len()), inputs.iter().map(|&name| name.into()).collect());
        self.0.node.push(NodeProto {
            op_type: Some(kind.into()),
            input,
            output: vec![name.clone()],
            attribute: attribute.collect(),
            ..Default::default()
        });
        self.0.output = vec![ValueInfoProto { name: Some(name.clone()), r#type: None }];
        name
    }

    pub fn bytes(self) -> Vec<u8> {
        ModelProto { graph: Some(self.0), ..Default::default() }.write_buf().unwrap()
    }
}
