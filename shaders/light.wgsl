// How brightly a surface is lit, given its unit normal in the view's axes.

const KEY = vec3f(-0.348, 0.497, 0.795);

fn diffuse(normal: vec3f) -> f32 {
    return 0.2 + 0.6 * saturate(dot(normal, KEY)) + 0.26 * saturate(normal.z);
}

// A corner of the triangle that covers the whole target.
fn covering(corner: u32) -> vec4f {
    return vec4f(f32(corner / 2u) * 4.0 - 1.0, f32(corner % 2u) * 4.0 - 1.0, 0.0, 1.0);
}
