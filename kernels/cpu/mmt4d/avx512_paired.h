// A 16x16 tile of 32-bit sums whose rows go in pairs, as in avx2.c: a broadcast for each row would make loads the
// limit. One 64-bit broadcast holds a word of two rows, and meets the columns in order (`straight`), then with
// neighbours swapped (`crossed`).
//
// The including file defines `add_products(sums, columns, rows)`, which adds a dot product to each 32-bit lane.
#pragma once

typedef struct {
    __m512i straight[8], crossed[8];
} Sums;

static inline __m512i swap_neighbours(__m512i words) { return _mm512_shuffle_epi32(words, _MM_PERM_CDAB); }

// `rows` points at a word for each of the 16 rows.
static inline void add_step(Sums *sums, const void *rows, __m512i columns) {
    const __m512i swapped = swap_neighbours(columns);
    UNROLLED for (int pair = 0; pair < 8; pair++) {
        const __m512i both = _mm512_castpd_si512(_mm512_set1_pd(load_pair((const char *)rows + 8 * pair)));
        sums->straight[pair] = add_products(sums->straight[pair], columns, both);
        sums->crossed[pair] = add_products(sums->crossed[pair], swapped, both);
    }
}

// Gives a row's sums, with what `out` holds if it accumulates.
static inline __m512i row_of(const Sums *sums, int row, const int32_t *out, int accumulate) {
    const __m512i old = accumulate ? _mm512_loadu_si512(out + 16 * row) : _mm512_setzero_si512();
    const __m512i straight = sums->straight[row / 2], uncrossed = swap_neighbours(sums->crossed[row / 2]);
    return _mm512_add_epi32(old, _mm512_mask_blend_epi32(row % 2 ? 0x5555 : 0xAAAA, straight, uncrossed));
}
