#pragma once

/* -1, 0 or 1 as a is below, equal to or above b, for sorting. A difference could overflow. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))
