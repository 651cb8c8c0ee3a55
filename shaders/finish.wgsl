// Finishes a scene: darkens its hollows, and lights bone as if the slices had left no terraces on it. Nothing moves.

// Its x is the pixels to a millimetre.
@group(0) @binding(0) var<uniform> scale: vec4f;
@group(0) @binding(1) var colours: texture_2d<f32>;
@group(0) @binding(2) var reliefs: texture_2d<f32>;

// Each is sampled in pairs that face each other, along a spiral, so that an even slope counts for nothing.
const HOLLOW_MM = 9.0;
const HOLLOW_PAIRS = 10;
const TERRACE_MM = 3.2;
const TERRACE_PAIRS = 10;
const GOLDEN_ANGLE = 2.39996;

@vertex
fn vertex(@builtin(vertex_index) corner: u32) -> @builtin(position) vec4f {
    return covering(corner);
}

fn relief_at(pixel: vec2f) -> vec4f {
    return textureLoad(reliefs, vec2i(clamp(pixel, vec2f(0.0), vec2f(textureDimensions(reliefs)) - 1.0)), 0);
}

fn normal_of(relief: vec4f) -> vec3f {
    return vec3f(relief.xy, sqrt(saturate(1.0 - dot(relief.xy, relief.xy))));
}

// In millimetres. The taps cover a disc evenly.
fn tap(index: i32, count: i32, radius_mm: f32) -> vec2f {
    let turn = f32(index) * GOLDEN_ANGLE;
    return vec2f(cos(turn), sin(turn)) * radius_mm * sqrt((f32(index) + 0.5) / f32(count));
}

// From 0 in the open to 1 deep in a pit.
fn occlusion(pixel: vec2f, own_mm: f32) -> f32 {
    var sum = 0.0;
    for (var index = 0; index < HOLLOW_PAIRS; index++) {
        let offset = tap(index, HOLLOW_PAIRS, HOLLOW_MM);
        let rises = vec2f(relief_at(pixel + offset * scale.x).z, relief_at(pixel - offset * scale.x).z) - own_mm;
        // A rim that stands far in front casts no more shade than one that is near, and a drop gives no more light.
        let near = clamp(rises, vec2f(-2.0 * HOLLOW_MM), vec2f(2.0 * HOLLOW_MM));
        let is_cut = max(rises.x, rises.y) > 300.0;
        sum += select(saturate((near.x + near.y) / 2.0 / length(offset) - 0.05), 0.0, is_cut);
    }
    return sum / f32(HOLLOW_PAIRS);
}

// The mean normal of the same sheet of bone around a pixel. Across an edge or a fold there is none of that.
fn without_terraces(pixel: vec2f, own: vec4f) -> vec3f {
    var sum = normal_of(own);
    for (var index = 0; index < TERRACE_PAIRS; index++) {
        let offset = tap(index, TERRACE_PAIRS, TERRACE_MM) * scale.x;
        let ahead = relief_at(pixel + offset);
        let behind = relief_at(pixel - offset);
        let is_flat = 1.0 - smoothstep(0.4, 0.9, abs((ahead.z + behind.z) / 2.0 - own.z));
        let is_alike = smoothstep(0.6, 0.8, min(dot(normal_of(ahead), normal_of(own)), dot(normal_of(behind), normal_of(own))));
        sum += (normal_of(ahead) + normal_of(behind)) * is_flat * is_alike * ahead.w * behind.w;
    }
    return normalize(sum);
}

@fragment
fn fragment(@builtin(position) position: vec4f) -> @location(0) vec4f {
    let colour = textureLoad(colours, vec2i(position.xy), 0).rgb;
    let own = relief_at(position.xy);
    // The background, a cut face, and the edge of either.
    if abs(own.z) > 120.0 {
        return vec4f(colour, 1.0);
    }
    var light = 1.0 - 0.65 * occlusion(position.xy, own.z);
    if own.w > 0.99 {
        light *= diffuse(without_terraces(position.xy, own)) / diffuse(normal_of(own));
    }
    return vec4f(colour * light, 1.0);
}
