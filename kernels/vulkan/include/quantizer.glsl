// 32 activations as signed bytes with one scale, their largest magnitude over 127.

struct Quantized {
    uvec4 bytes[2];
    float scale;
    ivec2 sums;  // of each 16 bytes
};

Quantized quantize_unit(uint line_start, uint unit) {
    vec4 quads[8], largest = vec4(0);
    UNROLLED(i, 4) {
        Octet octet = octet_of_b(line_start, 4 * unit + i);
        quads[2 * i] = octet.low;
        quads[2 * i + 1] = octet.high;
        largest = max(largest, max(abs(octet.low), abs(octet.high)));
    }
    Quantized result;
    result.scale = max(max(largest.x, largest.y), max(largest.z, largest.w)) * (1.0 / 127.0);
    float inverse = result.scale > 1e-37 ? 1.0 / result.scale : 0.0;
    UNROLLED(i, 8) {
        // Adding 1.5 * 2^23 rounds to an integer, which lands in the low bits.
        uvec4 rounded = floatBitsToUint(fma(quads[i], vec4(inverse), vec4(12582912.0))) & 0xffu;
        result.bytes[i / 4][i % 4] = join_bytes(rounded);
    }
    UNROLLED(part, 2) result.sums[part] = add_dots(0, result.bytes[part], uvec4(0x01010101u));
    return result;
}
