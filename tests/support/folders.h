/* Looking into a data folder's files, spoiling them, and running the tools over them. */
#pragma once

#include "tests/support/world.h"

#define MDB "geminga.mdb"
#define JOURNAL "geminga.journal"

bool folder_has(const char *folder, const char *name);

/* Whether the file is there, and has this text anywhere. */
bool folder_file_holds(const char *folder, const char *name, const char *text);

/* Inverts one byte, in place. */
void folder_flip(const char *folder, const char *name, int64_t offset);

/* Where the journal's file has the byte at this offset, which leaves the stamps out. */
int64_t journal_byte(int64_t offset);

/* Checks the store and, unless `to` is NULL, salvages it. Returns the findings, a line each. */
const char *folder_inspect(const char *folder, const char *to);

/* Why a copy of the store does not open, or "" if it does. */
const char *folder_refusal(const char *folder);
