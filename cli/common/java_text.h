/* Values as Pulsar's Java tools print them, since scripts read that output. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

#include <stdio.h>

/* Prints indented JSON in Jackson's layout, without the last newline. */
void print_jackson(const json_t *value, FILE *out);

/* Prints a value as Java's toString() does: bare strings, [a, b] and {key=value}. */
void print_java(const json_t *value, FILE *out);
void print_java_text(struct slice json, FILE *out); /* keeps the digits of each number */

/* Prints the entries of an object or an array, without the brackets. */
void print_java_entries(const json_t *value, FILE *out);

/* These print bytes in Netty's boxed table, and in the plainer one of Commons IO. */
void print_hex_table(struct slice bytes, FILE *out);
void print_hex_lines(struct slice bytes, FILE *out);
