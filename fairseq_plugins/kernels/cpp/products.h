// Matrix products of few rows, on which a BLAS spends as long copying and clearing as multiplying.
// Every dimension but the number of rows, or of tokens summed over, is a multiple of 32.
#pragma once
#include "vectors.h"

struct Matrix {  // a `row` stride of 0 repeats one row, such as a bias
  float *data;
  long row, column = 1;
  float *of(long i, long j = 0) const { return data + i * row + j * column; }
  Matrix from(long i, long j) const { return {data ? of(i, j) : data, row, column}; }
  Matrix transposed() const { return {data, column, row}; }
};
constexpr Matrix NOTHING = {nullptr, 0};

// c = start + a b, where a is (rows, depth) and b is (depth, columns). `start` may be c, or NOTHING.
void multiply(Matrix c, Matrix start, Matrix a, Matrix b, long rows, long columns, long depth);

// A right-hand side that many products will read, copied once into the order in which they read it.
class Packed {
  long columns, depth;
  Scratch panels;

 public:
  Packed(Matrix b, long columns, long depth);
  void add_product(float *c, float *a, long rows) const;  // c += a b, both contiguous
};
