#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define JOIN(prefix, number) prefix##number
#define NAMED(prefix, number) JOIN(prefix, number)

static int ascending(const void *left, const void *right) {
  const double a = *(const double *)left;
  const double b = *(const double *)right;
  return (a > b) - (a < b);
}

void NAMED(report_, UNIT)(double *values, size_t count) {
  double squares = 0;
  qsort(values, count, sizeof *values, ascending);
  for (size_t i = 0; i < count; i++) squares += values[i] * values[i];
  printf("%d: median %f, norm %f\n", UNIT, values[count / 2], sqrt(squares));
}
