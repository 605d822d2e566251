// Reads a plain operand of any type and layout, 8 values along k at a time: octet_of_a and octet_of_b.
#if defined(REAL_F64) || defined(REAL_I32)
#define Value4 Real4
#else
#define Value4 vec4
#endif

struct Octet { Value4 low, high; };

// `bits` holds one element of at most 32 bits in each component, zero-extended.
Value4 decode_elements(uint type, uvec4 bits) {
    if (type == U8) return Value4(bits);
    if (type == I8) return Value4(ivec4(bits << 24) >> 24);
    if (type == F32) return Value4(uintBitsToFloat(bits));
    if (type == BF16) return Value4(uintBitsToFloat(bits << 16));
    // Both 8-bit floats fit inside an f16; e4m3's exponent bias is smaller by 8.
    uvec4 halves = type == F16 ? bits : type == F8_E5M2 ? bits << 8 : (bits & 0x80u) << 8 | (bits & 0x7fu) << 7;
    vec4 values = vec4(unpackHalf2x16(halves.x).x, unpackHalf2x16(halves.y).x, unpackHalf2x16(halves.z).x,
                       unpackHalf2x16(halves.w).x);
    return Value4(type == F8_E4M3 ? values * 256.0 : values);
}

uvec4 bytes_of(uint word) { return uvec4(word) >> uvec4(0, 8, 16, 24) & 0xffu; }

uint join_bytes(uvec4 bytes) { return bytes.x | bytes.y << 8 | bytes.z << 16 | bytes.w << 24; }

uvec4 shorts_of(uvec2 words) { return words.xxyy >> uvec4(0, 16, 0, 16) & 0xffffu; }

#define NAMED(name) name##_a
#define TYPE A_TYPE
#define LINE_STRIDE A_LINE_STRIDE
#define K_STRIDE A_K_STRIDE
#define CHUNKS a_chunks
#define PAIRS a_pairs
#define WORDS a_words
#include "octet_reader.glsl"

#define NAMED(name) name##_b
#define TYPE B_TYPE
#define LINE_STRIDE B_LINE_STRIDE
#define K_STRIDE B_K_STRIDE
#define CHUNKS b_chunks
#define PAIRS b_pairs
#define WORDS b_words
#include "octet_reader.glsl"
