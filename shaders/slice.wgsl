// One plane of the CT, with the skull and the marks over it. Colours are sRGB.

struct Slice {
    ct_from_clip: mat4x4f,
    overlay_from_clip: mat4x4f,
    // The HU that are black and white, and the overlay's opacity.
    levels: vec4f,
}

@group(0) @binding(0) var<uniform> slice: Slice;
@group(0) @binding(1) var trilinear: sampler;
@group(0) @binding(2) var ct: texture_3d<f32>;
// Red is the skull's field, with its surface at one half. Green is a place in MARKS, in 255ths.
@group(0) @binding(3) var overlay: texture_3d<f32>;

const SKULL = vec3f(0.95, 0.78, 0.35);
const MARKS = array(
    vec4f(0.0),
    vec4f(0.3, 0.85, 0.45, 0.55), // A bone seed
    vec4f(1.0, 0.55, 0.3, 0.55), // A seed that is not bone
    vec4f(0.75, 0.5, 1.0, 0.8), // Metal
    vec4f(0.45, 0.55, 1.0, 0.45), // An old implant
    vec4f(0.93, 0.2, 0.38, 0.55), // What is to be removed
);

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
    let field = textureSampleLevel(overlay, trilinear, in_overlay, 0.0).r - 0.5;
    let voxel = vec3u(clamp(in_overlay, vec3f(0.0), vec3f(0.9999)) * vec3f(textureDimensions(overlay)));
    var marks = MARKS;
    let mark = marks[clamp(i32(round(255.0 * textureLoad(overlay, voxel, 0).g)), 0, 5)];
    let opacity = slice.levels.z * within(in_overlay);

    var colour = vec3f(saturate((hu - slice.levels.x) / (slice.levels.y - slice.levels.x)));
    let pixels_inside = -field / max(fwidth(field), 1e-4);
    let outline = saturate(1.3 - abs(pixels_inside));
    colour = mix(colour, SKULL, opacity * max(0.22 * f32(field < 0.0), outline));
    colour = mix(colour, mark.rgb, opacity * mark.a);
    return vec4f(colour * within(in_ct), 1.0);
}
