#version 460
// Converts a plain operand to the type of the multiplies and lays it out for a kernel, 16 bytes an invocation.
// The operand comes as B, with N lines, whichever it is.
#extension GL_GOOGLE_include_directive : require
#include "include/problem.glsl"
#include "include/operands.glsl"
#include "include/octets.glsl"

layout(constant_id = 50) const uint PACKED_TYPE = 2;
layout(constant_id = 51) const uint LINE_CHUNKS = 1;
// Values go in the order 0, 2, 1, 3, which is how a block format decodes to f16.
layout(constant_id = 52) const bool SWAP_MIDDLE = false;
// Fragment order is [tile][step][round][line][lane of 4], where a step is 16 chunks. A lane's four rounds
// are the chunks of one unit if LANE_TAKES_UNIT, else every fourth chunk.
layout(constant_id = 53) const bool FRAGMENT_ORDER = false;
layout(constant_id = 54) const bool LANE_TAKES_UNIT = false;

layout(binding = 2) writeonly buffer Packed { uvec4 packed_chunks[]; };

uvec2 narrow(vec4 values) {
    if (SWAP_MIDDLE) values = values.xzyw;
    if (PACKED_TYPE == F16) return uvec2(packHalf2x16(values.xy), packHalf2x16(values.zw));
    return uvec2(bf16_bits(values.x), bf16_bits(values.z)) | uvec2(bf16_bits(values.y), bf16_bits(values.w)) << 16;
}

void main() {
    const uint TILES = CEIL_DIV(N, TILE_N), TILE_CHUNKS = TILE_N * LINE_CHUNKS;
    uint at = invocation_index();
    if (at >= BATCH * TILES * TILE_CHUNKS) return;
    // Neighbours take what lies together in the source.
    uint tile = at / TILE_CHUNKS, within = at % TILE_CHUNKS;
    uint line = B_K_STRIDE == 1 ? within / LINE_CHUNKS : within % TILE_N;
    uint chunk = B_K_STRIDE == 1 ? within % LINE_CHUNKS : within / TILE_N;
    uvec2 lane_and_round = LANE_TAKES_UNIT ? uvec2(chunk / 4, chunk) % 4 : uvec2(chunk, chunk / 4) % 4;
    if (FRAGMENT_ORDER) within = ((chunk / 16 * 4 + lane_and_round.y) * TILE_N + line) * 4 + lane_and_round.x;
    else within = line * LINE_CHUNKS + chunk;
    at = tile * TILE_CHUNKS + within;

    uint start = b_line_start(tile / TILES, tile % TILES * TILE_N + line);
    if (BYTES_OF(PACKED_TYPE) == 2) {
        Octet octet = octet_of_b(start, chunk);
        packed_chunks[at] = uvec4(narrow(octet.low), narrow(octet.high));
    } else {
        uvec4 quads[4];
        UNROLLED(i, 2) octet_bits_b(start, 2 * chunk + i, quads[2 * i], quads[2 * i + 1]);
        uvec4 words;
        UNROLLED(i, 4) words[i] = join_bytes(quads[i]);
        packed_chunks[at] = words;
    }
}
