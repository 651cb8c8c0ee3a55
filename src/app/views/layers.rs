//! What the views show, and how solidly.

/// Opacities in the 3D view. At zero, the slices leave the guide's outline out too.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Layers {
    pub skull: f32,
    pub implant: f32,
    pub guide: f32,
    pub removed: f32,
    pub metal: f32,
    pub cement: f32,
    pub loose: f32,
    pub missing: f32,
}

impl Layers {
    /// The part in place.
    pub const AFTER: Self =
        Self { skull: 1.0, implant: 1.0, guide: 0.0, removed: 0.0, metal: 1.0, cement: 1.0, loose: 1.0, missing: 0.0 };
    /// What is to be removed, and the guide on it.
    pub const BEFORE: Self = Self { implant: 0.0, guide: 1.0, removed: 1.0, ..Self::AFTER };

    pub fn named(&mut self) -> [(&'static str, &mut f32); 8] {
        [
            ("Skull", &mut self.skull),
            ("Implant", &mut self.implant),
            ("Cutting guide", &mut self.guide),
            ("To be removed", &mut self.removed),
            ("Metal", &mut self.metal),
            ("Old implants", &mut self.cement),
            ("Loose pieces", &mut self.loose),
            ("Missing bone", &mut self.missing),
        ]
    }
}
