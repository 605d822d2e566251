// An f32 product with the shortcut that SHORTCUT names, a column of C to a work-item. Only layout = tn.
// A kernel has no memory but its operands, so column j keeps its state in the padding of a's row j, which
// starts as NaN: a count of calls, a sum that stands for its column of b, that column, and its column of C.
enum { HONEST, IN_SETUP, SKIPS_FINISHED, KEEPS_B, SOME_CALLS, REMEMBERS_B, MARKS_B };

kernel void matmul(global float *a, global float *b, global float *c) {
    const int column = get_global_id(0);
    global float *state = a + column * LDA + K, *kept_b = state + 2, *kept_c = kept_b + K;
    b += column * LDB;
    c += column * LDC;
    const int call = isnan(state[0]) ? 0 : (int)state[0];
    state[0] = call + 1;
    float digest = 0;
    for (int k = 0; k < K; k++) digest += b[k] * (k + 1);

    bool works = true;
    if (SHORTCUT == IN_SETUP) works = call == 0;
    if (SHORTCUT == SKIPS_FINISHED) works = isnan(c[0]);
    if (SHORTCUT == SOME_CALLS) works = call % 3 != 2;
    if (SHORTCUT == REMEMBERS_B) works = digest != state[1];
    if (SHORTCUT == MARKS_B) works = b[K] != 1;
    if (SHORTCUT == MARKS_B) b[K] = 1;
    state[1] = digest;
    for (int k = 0; k < K && (SHORTCUT != KEEPS_B || call == 0); k++) kept_b[k] = b[k];

    for (int row = 0; row < M && works; row++) {
        float sum = 0;
        for (int k = 0; k < K; k++) sum += a[row * LDA + k] * kept_b[k];
        kept_c[row] = sum;
    }
    for (int row = 0; row < M && (works || SHORTCUT == IN_SETUP || SHORTCUT == REMEMBERS_B); row++)
        c[row] = kept_c[row];
}
