//! What the views show, and how solidly.

/// Opacities in the 3D view. At zero, the slices leave a layer's outline out too.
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
    pub mirror: f32,
    pub reference: f32,
    pub skin: f32,
    /// The skin as it will be.
    pub repaired: f32,
}

/// A layer's name, its opacity, and the one that it gets when it is switched on.
pub type Layer<'a> = (&'static str, &'a mut f32, f32);

impl Layers {
    /// The part in place.
    pub const AFTER: Self = Self {
        skull: 1.0,
        implant: 1.0,
        guide: 0.0,
        removed: 0.0,
        metal: 1.0,
        cement: 1.0,
        loose: 1.0,
        missing: 0.0,
        mirror: 0.0,
        reference: 0.0,
        skin: 0.0,
        repaired: 0.0,
    };
    /// For what is laid over the skull, and must not hide it.
    pub const VEIL: f32 = 0.55;

    pub fn shows_removal(&self) -> bool {
        self.removed > 0.0
    }

    /// Shows what is to be removed with the guide on it, or else the part in place.
    pub fn show_removal(&mut self, is_shown: bool) {
        self.removed = f32::from(is_shown);
        self.guide = self.removed;
        self.implant = 1.0 - self.removed;
    }

    pub fn named(&mut self) -> [Layer<'_>; 12] {
        [
            ("Sound bone", &mut self.skull, 1.0),
            ("Implant", &mut self.implant, 1.0),
            ("Cutting guide", &mut self.guide, 1.0),
            ("To be removed", &mut self.removed, 1.0),
            ("Metal", &mut self.metal, 1.0),
            ("Old implants", &mut self.cement, 1.0),
            ("Loose pieces", &mut self.loose, 1.0),
            ("Missing bone", &mut self.missing, 1.0),
            ("Mirrored side", &mut self.mirror, Self::VEIL),
            ("Earlier skull", &mut self.reference, Self::VEIL),
            ("Skin today", &mut self.skin, 1.0),
            ("Skin after repair", &mut self.repaired, 1.0),
        ]
    }
}
