// One plane of the CT, with the skull, metal and the user's seeds over it. Colours are sRGB.

struct Slice {
    ct_from_clip: mat4x4f,
    overlay_from_clip: mat4x4f,
    // The HU that are black and white, the overlay's opacity, and the HU above which a voxel is metal.
    levels: vec4f,
}

@group(0) @binding(0) var<uniform> slice: Slice;
@group(0) @binding(1) var trilinear: sampler;
@group(0) @binding(2) var ct: texture_3d<f32>;
// Red is the skull's field, with its surface at one half. Green is 1 for a bone seed, 0 for not bone, and a half for none.
@group(0) @binding(3) var overlay: texture_3d<f32>;

const SKULL = vec3f(0.95, 0.78, 0.35);
const METAL = vec3f(0.75, 0.5, 1.0);
const BONE_SEED = vec3f(0.3, 0.85, 0.45);
const NOT_BONE_SEED = vec3f(0.95, 0.35, 0.35);

struct Corner {
    @builtin(position) position: vec4f,
    @location(0) clip: vec2f,
}

@vertex
fn vertex(@builtin(vertex_index) index: u32) -> Corner {
    let clip = vec2f(f32(index % 2u), f32(index / 2u)) * 4.0 - 1.0;
    return Corner(vec4f(clip, 0.0, 1.0), clip);
}

fn within(at: vec3f) -> f32 {
    return f32(all(abs(at - 0.5) <= vec3f(0.5)));
}

@fragment
fn fragment(corner: Corner) -> @location(0) vec4f {
    let clip = vec4f(corner.clip, 0.5, 1.0);
    let in_ct = (slice.ct_from_clip * clip).xyz;
    let in_overlay = (slice.overlay_from_clip * clip).xyz;
    let hu = textureSampleLevel(ct, trilinear, in_ct, 0.0).r;
    let layers = textureSampleLevel(overlay, trilinear, in_overlay, 0.0).rg - 0.5;
    let opacity = slice.levels.z * within(in_overlay);

    var colour = vec3f(saturate((hu - slice.levels.x) / (slice.levels.y - slice.levels.x)));
    let pixels_inside = -layers.r / max(fwidth(layers.r), 1e-4);
    let outline = saturate(1.3 - abs(pixels_inside));
    colour = mix(colour, METAL, opacity * 0.8 * f32(hu > slice.levels.w && layers.r > 0.0));
    colour = mix(colour, SKULL, opacity * max(0.22 * f32(layers.r < 0.0), outline));
    colour = mix(colour, select(NOT_BONE_SEED, BONE_SEED, layers.g > 0.0), opacity * 0.55 * f32(abs(layers.g) > 0.25));
    return vec4f(colour * within(in_ct), 1.0);
}
