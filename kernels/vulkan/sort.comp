#version 460
// One workgroup sorts the slots into tiles of one expert each, and writes the table of include/routing.glsl.
// The order of the experts, and of an expert's slots, is left to chance: no sum depends on it.
#extension GL_GOOGLE_include_directive : require
#include "include/problem.glsl"
#include "include/routing.glsl"

layout(binding = 0) readonly buffer Ids { uint ids[]; };
layout(binding = 2) writeonly buffer Table { uint table[]; };

// The unused slots have the last bin.
const uint BINS = EXPERTS + 1;
// An invocation loads so many ids before it waits for the first.
const uint AT_ONCE = 4;

// A place counts the columns of all tiles. Until the bins have theirs, `ends` counts their slots.
shared uint next_places[BINS], ends[BINS], tiles;

void count_slots() {
    for (uint first = gl_LocalInvocationID.x; first < C_COLUMNS; first += AT_ONCE * THREADS) {
        uint bins[AT_ONCE];
        UNROLLED(i, AT_ONCE) bins[i] = min(ids[min(first + i * THREADS, C_COLUMNS - 1)], EXPERTS);
        UNROLLED(i, AT_ONCE) if (first + i * THREADS < C_COLUMNS) atomicAdd(ends[bins[i]], 1);
    }
}

void claim_tiles() {
    for (uint bin = gl_LocalInvocationID.x; bin < BINS; bin += THREADS) {
        uint first_place = atomicAdd(tiles, CEIL_DIV(ends[bin], TILE_N)) * TILE_N;
        next_places[bin] = first_place;
        ends[bin] += first_place;
    }
}

void write_table() {
    for (uint slot = gl_LocalInvocationID.x; slot < C_COLUMNS; slot += THREADS) {
        uint id = ids[slot], bin = min(id, EXPERTS), place = atomicAdd(next_places[bin], 1);
        table[FIRST_SLOT + place] = slot;
        if (place % TILE_N != 0) continue;
        table[place / TILE_N * 2] = id;
        table[place / TILE_N * 2 + 1] = min(ends[bin] - place, TILE_N);
    }
    for (uint word = 2 * tiles + gl_LocalInvocationID.x; word < FIRST_SLOT; word += THREADS) table[word] = 0;
}

void main() {
    for (uint bin = gl_LocalInvocationID.x; bin < BINS; bin += THREADS) ends[bin] = 0;
    if (gl_LocalInvocationID.x == 0) tiles = 0;
    barrier();
    count_slots();
    barrier();
    claim_tiles();
    barrier();
    write_table();
}
