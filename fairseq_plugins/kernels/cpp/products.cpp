#include "products.h"

constexpr long PANEL = 2 * LANES, TILE = 6;  // a tile of the result fills twelve registers
constexpr long DEPTH = 256, BLOCK = 128;     // a block of b stays in the second-level cache

#if defined(__clang__)
#define PICK(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
typedef int32_t FourBits __attribute__((vector_size(16)));
#define PICK(a, b, ...) __builtin_shuffle(a, b, FourBits{__VA_ARGS__})
#endif

// In bf16, two neighbours along the depth share the bits of one float, so that the same code serves.
thread_local bool in_bf16 = false;

#if defined(__AVX512BF16__) && !defined(FLOATS)
#include <immintrin.h>
extern "C" long use_bf16(long wanted) { return in_bf16 = wanted; }

inline Vector add_pairs(Vector total, float a, Vector b) {
  return _mm512_dpbf16_ps(total, (__m512bh)_mm512_set1_ps(a), (__m512bh)b);
}

// Writes `m` to `to` in bf16, laid out the same way. An odd depth ends in a zero.
static Matrix paired(float *to, Matrix m, long rows, long depth) {
  auto read = [](const float *from, long n) { return _mm512_maskz_loadu_ps(n < 1 ? 0 : (1 << least(n, 16)) - 1, from); };
  if (m.column == 1) {
    long stride = whole_vectors((depth + 1) / 2);
    for (long i = 0; i < rows; i++)
      for (long k = 0; k < depth; k += 32)
        at(to + i * stride + k / 2) = (Vector)_mm512_cvtne2ps_pbh(read(m.of(i, k + 16), depth - k - 16), read(m.of(i, k), depth - k));
    return {to, stride};
  }
  Bits in_turn;
  for (int j = 0; j < 16; j++) in_turn[j] = j | (j + 16) << 16;
  long stride = whole_vectors(rows);
  for (long k = 0; k < depth; k += 2)
    for (long i = 0; i < rows; i += 16) {
      auto both = _mm512_cvtne2ps_pbh(read(m.of(i, k + 1), k + 1 < depth ? rows - i : 0), read(m.of(i, k), rows - i));
      at(to + k / 2 * stride + i) = (Vector)_mm512_permutexvar_epi16((__m512i)in_turn, (__m512i)both);
    }
  return {to, 1, stride};
}
#else
extern "C" long use_bf16(long) { return false; }
inline Vector add_pairs(Vector, float, Vector) { abort(); }
static Matrix paired(float *, Matrix, long, long) { abort(); }
#endif

struct Operand {  // (rows, depth), as the products read it
  Scratch copy;
  Matrix matrix;
  long depth;
  Operand(Matrix m, long rows, long given)
      : copy(in_bf16 ? whole_vectors(rows) * whole_vectors((given + 1) / 2) : 0),
        matrix(in_bf16 && m.data ? paired(copy, m, rows, given) : m),
        depth(in_bf16 ? (given + 1) / 2 : given) {}
};

// A model's weights overflow the nearer caches, so they are asked for before they are read.
constexpr long LINE = 16, NEAR = 8, FAR = 1024;  // floats in a cache line; rows ahead; floats ahead

// Asks for the block of b that is to be packed next, in `turns` parts, while another is multiplied.
class Ahead {
  const float *run = nullptr;  // the block is `runs` runs of `length` floats, `stride` apart
  long runs = 0, length = 0, stride = 0, lines = 0, done = 0;

 public:
  Ahead() = default;
  Ahead(Matrix b, long columns, long depth, long turns) : run(b.data), runs(depth), length(columns), stride(b.row) {
    if (b.column != 1) runs = columns, length = depth, stride = b.column;
    lines = least(64, columns * depth / LINE / turns + 1);
  }
  void fetch() {
    for (long n = 0; n < lines && runs; n++) {
      __builtin_prefetch(run + done, 0, 2);
      if ((done += LINE) >= length) done = 0, run += stride, runs--;
    }
  }
};

// A block of b, as panels of PANEL columns, each row by row.
static void pack(float *to, Matrix b, long columns, long depth) {
  if (b.column == 1) {
    for (long k = 0; k < depth; k++)
      for (long j = 0; j < columns; j += PANEL) {
        for (long line = 0; line < PANEL; line += LINE) __builtin_prefetch(b.of(k + NEAR, j + line));
        memcpy(to + j * depth + k * PANEL, b.of(k, j), 4 * PANEL);
      }
    return;
  }
  for (long j = 0; j < columns; j += 4)  // stored as its transpose: four by four
    for (long k = 0; k < depth; k += 4) {
      __builtin_prefetch(b.of(k / LINE * LINE, j + NEAR + k / 4 % 4));
      auto read = [&](int n) { return *(Four *)(b.of(0, j + n) + k); };
      Four p = PICK(read(0), read(1), 0, 4, 1, 5), q = PICK(read(0), read(1), 2, 6, 3, 7);
      Four r = PICK(read(2), read(3), 0, 4, 1, 5), s = PICK(read(2), read(3), 2, 6, 3, 7);
      Four *first = (Four *)(to + j / PANEL * PANEL * depth + k * PANEL + j % PANEL);
      first[0] = PICK(p, r, 0, 1, 4, 5), first[PANEL / 4] = PICK(p, r, 2, 3, 6, 7);
      first[PANEL / 2] = PICK(q, s, 0, 1, 4, 5), first[3 * PANEL / 4] = PICK(q, s, 2, 3, 6, 7);
    }
}

// ROWS rows of a, times each panel.
template <int ROWS, bool BF16>
static void strip(Matrix c, Matrix start, Matrix a, const float *panel, long columns, long depth, Ahead &ahead) {
  for (long j = 0; j < columns; j += PANEL) {
    ahead.fetch();
    Vector left[ROWS] = {}, right[ROWS] = {};
    auto add = [](Vector &total, float x, Vector y) { total = BF16 ? add_pairs(total, x, y) : total + x * y; };
#pragma GCC unroll 2
    for (long k = 0; k < depth; k++, panel += PANEL)
      for (int i = 0; i < ROWS; i++) add(left[i], *a.of(i, k), at(panel)), add(right[i], *a.of(i, k), at(panel + LANES));
#pragma GCC unroll 6
    for (int i = 0; i < ROWS; i++) {
      if (start.data) left[i] += at(start.of(i) + j), right[i] += at(start.of(i) + j + LANES);
      at(c.of(i) + j) = left[i], at(c.of(i) + j + LANES) = right[i];
    }
  }
}

template <bool B>
constexpr decltype(&strip<1, B>) STRIPS[TILE] = {strip<1, B>, strip<2, B>, strip<3, B>, strip<4, B>, strip<5, B>, strip<6, B>};

static void multiply_packed(Matrix c, Matrix start, Matrix a, const float *panels, long rows, long columns, long depth, Ahead ahead = {}) {
  auto strips = in_bf16 ? STRIPS<true> : STRIPS<false>;
  float turned[DEPTH][8];  // read in place, a transpose's columns would evict each other
  for (long i = 0, taken; i < rows; i += taken) {
    taken = rows - i > TILE && rows - i < 2 * TILE ? (rows - i) / 2 : least(TILE, rows - i);  // no lone rows
    Matrix left = a.from(i, 0);
    if (a.column != 1 && rows - i >= 8) {
      for (long k = 0; k < depth; k++) memcpy(turned[k], a.of(i, k), sizeof turned[k]);
      left = {turned[0], 1, 8};
    }
    strips[taken - 1](c.from(i, 0), start.from(i, 0), left, panels, columns, depth, ahead);
  }
}

// For so few rows, reading b in place is faster than turning it.
template <int ROWS>
static void in_place(Matrix c, Matrix start, Matrix a, Matrix b, long columns, long depth) {
  for (long j = 0; j < columns; j += 2) {
    Vector left[ROWS] = {}, right[ROWS] = {};
    for (long k = 0; k < depth; k += LANES) {
      for (long line = 0; line < 2 * LANES; line += LINE) __builtin_prefetch(b.of(0, j + 2) + FAR + 2 * k + line, 0, 2);
      Vector first = at(b.of(0, j) + k), second = at(b.of(0, j + 1) + k);
      for (int i = 0; i < ROWS; i++) left[i] += at(a.of(i) + k) * first, right[i] += at(a.of(i) + k) * second;
    }
#pragma GCC unroll 6
    for (int i = 0; i < ROWS; i++) {
      Four p = folded(left[i]), q = folded(right[i]), pairs = PICK(p, q, 0, 4, 1, 5) + PICK(p, q, 2, 6, 3, 7);
      pairs += PICK(pairs, pairs, 2, 3, 2, 3);
      for (int n = 0; n < 2; n++) c.of(i)[j + n] = pairs[n] + (start.data ? start.of(i)[j + n] : 0);
    }
  }
}

void multiply(Matrix c, Matrix start, Matrix a, Matrix b, long rows, long columns, long depth) {
  constexpr decltype(&in_place<1>) few[TILE] = {in_place<1>, in_place<2>, in_place<3>, in_place<4>, in_place<5>, in_place<6>};
  if (rows <= TILE && b.column != 1 && a.column == 1) return few[rows - 1](c, start, a, b, columns, depth);
  Operand left(a, rows, depth), right(b.transposed(), columns, depth);
  a = left.matrix, b = right.matrix.transposed(), depth = left.depth;
  Scratch panels(BLOCK * DEPTH);
  long step = least(DEPTH, depth), block = BLOCK * DEPTH / step / BLOCK * BLOCK;
  for (long k = 0; k < depth; k += step, start = c)
    for (long j = 0; j < columns; j += block) {
      long deep = least(step, depth - k), wide = least(block, columns - j);
      pack(panels, b.from(k, j), wide, deep);
      long next_j = j + block < columns ? j + block : 0, next_k = next_j ? k : k + step;
      long turns = (rows + TILE - 1) / TILE * wide / PANEL;
      Ahead ahead;
      if (next_k < depth && turns) ahead = {b.from(next_k, next_j), least(block, columns - next_j), least(step, depth - next_k), turns};
      multiply_packed(c.from(0, j), start.from(0, j), a.from(0, k), panels, rows, wide, deep, ahead);
    }
}

Packed::Packed(Matrix b, long columns, long depth) : columns(columns), depth(depth), panels(b.data ? columns * depth : 0) {
  Operand right(b.transposed(), b.data ? columns : 0, depth);
  for (long k = 0; b.data && k < right.depth; k += DEPTH)
    for (long j = 0, deep = least(DEPTH, right.depth - k); j < columns; j += BLOCK)
      pack(panels + k * columns + j * deep, right.matrix.transposed().from(k, j), least(BLOCK, columns - j), deep);
}

void Packed::add_product(float *c, float *a, long rows) const {
  Operand left({a, depth}, rows, depth);
  for (long k = 0; k < left.depth; k += DEPTH)
    for (long j = 0, deep = least(DEPTH, left.depth - k); j < columns; j += PANEL)
      multiply_packed({c + j, columns}, {c + j, columns}, left.matrix.from(0, k), panels + k * columns + j * deep, rows, PANEL, deep);
}

struct Product {
  Matrix c, start, a, b;
  long rows, columns, depth;
};

extern "C" void product(const Product &p) { multiply(p.c, p.start, p.a, p.b, p.rows, p.columns, p.depth); }

struct Squares {
  double *total;
  long count;
  struct { const float *data; long size; } tensors[];
};

extern "C" void sum_of_squares(const Squares &s) {
  double total = 0;
  for (long n = 0; n < s.count; n++)
    for (long first = 0; first < s.tensors[n].size; first += 64) {  // short sums, which overlap in the processor
      const float *part = s.tensors[n].data + first;
      total += s.tensors[n].size - first < 64 ? dot(part, part, s.tensors[n].size - first) : dot(part, part, 64);
    }
  *s.total = total;
}
