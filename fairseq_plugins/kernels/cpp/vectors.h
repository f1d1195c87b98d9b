// The widest vector of floats that the machine has, and the functions that the kernels need of it.
#pragma once
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

#if defined(FLOATS)  // for tests of other machines' vectors
constexpr long LANES = FLOATS;
#elif defined(__AVX512F__)
constexpr long LANES = 16;
#elif defined(__AVX__)
constexpr long LANES = 8;
#else
constexpr long LANES = 4;
#endif
typedef float Vector __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef float Four __attribute__((vector_size(16), aligned(4), may_alias));
typedef int32_t Bits __attribute__((vector_size(4 * LANES)));

inline Vector &at(float *p) { return *(Vector *)p; }
inline const Vector &at(const float *p) { return *(const Vector *)p; }
inline Vector all(float x) { return x - Vector{}; }
inline long least(long a, long b) { return a < b ? a : b; }

inline long whole_vectors(long n) { return (n + 15) / 16 * 16; }  // on any machine

class Scratch {  // uninitialised
  float *data;

 public:
  Scratch(long floats) : data((float *)aligned_alloc(64, 4 * whole_vectors(floats + 1))) {
    if (!data) abort();
  }
  Scratch(const Scratch &) = delete;
  ~Scratch() { free(data); }
  operator float *() const { return data; }
};

inline Four folded(Vector v) {
  union { Vector whole; Four parts[LANES / 4]; } u = {v};
  Four f = u.parts[0];
  for (int part = 1; part < LANES / 4; part++) f += u.parts[part];
  return f;
}

inline float sum(Vector v) {
  Four f = folded(v);
  return (f[0] + f[2]) + (f[1] + f[3]);
}

inline float dot(const float *a, const float *b, long n) {
  Vector total = {};
  float rest = 0;
  long j = 0;
  for (; j + LANES <= n; j += LANES) total += at(a + j) * at(b + j);
  for (; j < n; j++) rest += a[j] * b[j];
  return n % LANES ? sum(total) + rest : sum(total);
}

// to[r] = scale · a · the rth of `count` rows, which are `stride` apart.
inline void dots(float *to, const float *a, const float *rows, long stride, long count, long n, float scale) {
  if (n == 32)  // the usual size of a head, for which the loops unroll
    for (long r = 0; r < count; r++) to[r] = scale * dot(a, rows + r * stride, 32);
  else
    for (long r = 0; r < count; r++) to[r] = scale * dot(a, rows + r * stride, n);
}

// to += the sum of `count` rows, which are `stride` apart, each times a factor; those are `step` apart.
inline void add_rows(float *to, const float *rows, long stride, const float *factors, long step, long count, long n) {
  long j = 0;
  for (; j + 32 <= n; j += 32) {
    Vector totals[32 / LANES];
    for (int part = 0; part < 32 / LANES; part++) totals[part] = at(to + j + part * LANES);
    for (long r = 0; r < count; r++)
      for (int part = 0; part < 32 / LANES; part++) totals[part] += factors[r * step] * at(rows + r * stride + j + part * LANES);
    for (int part = 0; part < 32 / LANES; part++) at(to + j + part * LANES) = totals[part];
  }
  for (; j < n; j++)
    for (long r = 0; r < count; r++) to[j] += factors[r * step] * rows[r * stride + j];
}

// e^x = 2^n e^r, with |r| < 0.35 and e^r from its Taylor series. A NaN stays one.
inline Vector exponential(Vector x) {
  const float rounder = 12582912;  // 1.5 * 2^23: the sum's last bits are the nearest integer
  Vector capped = x > 88.f ? all(88) : x, shifted = capped * 1.44269504f + rounder, n = shifted - rounder;
  Vector r = capped - n * 0.693359375f + n * 2.12194440e-4f, series = all(1.f / 5040);  // ln 2, in two parts
  for (float term : {1.f / 720, 1.f / 120, 1.f / 24, 1.f / 6, 1.f / 2, 1.f, 1.f}) series = series * r + term;
  return x < -87.f ? Vector{} : series * (Vector)(((Bits)shifted + 127) << 23);
}

inline Vector sigmoid(Vector x) { return 1.f / (1.f + exponential(-x)); }
inline Vector tanh(Vector x) { return 2.f * sigmoid(x + x) - 1.f; }

// In place, on a row that has room for `whole_vectors(n)` floats.
inline void softmax(float *row, long n) {
  float most = row[0];
  for (long j = 1; j < n; j++) most = row[j] > most ? row[j] : most;
  Vector total = {}, lane;
  for (int j = 0; j < LANES; j++) lane[j] = j;
  for (long j = 0; j < n; j += LANES)
    total += at(row + j) = lane < float(n - j) ? exponential(at(row + j) - most) : Vector{};
  float share = 1 / sum(total);
  for (long j = 0; j < n; j += LANES) at(row + j) *= share;
}

// Turns the gradient of a softmax's weights into that of its scores.
inline void softmax_backward(float *gradient, const float *weights, long n) {
  float mean = dot(gradient, weights, n);
  for (long j = 0; j < n; j++) gradient[j] = weights[j] * (gradient[j] - mean);
}
