/* The files of a data folder, and who may use them when. */
#pragma once

#include "storage/lmdb/db.h"

/* The path of the folder's store, which the caller frees. */
char *folder_store_path(const char *folder);
bool folder_has_store(const char *folder);

/* For a broker's start. Refuses a folder that it cannot write to or that is on the network, and
 * closes the store's files to other users. */
enum err folder_prepare(const char *folder, struct error *error);

/* Keeps brokers and tools out until `*lock` is closed. It is -1 after a failure. */
enum err folder_lock(const char *folder, int *lock, struct error *error);

/* Keeps the store's latest commit, and so every later one, from being overwritten. It locks brokers
 * out or, if one is running, joins it as a reader. It creates no file. */
struct pin;

enum err folder_pin(const char *folder, struct pin **pin, struct error *error);
bool pin_has_broker(const struct pin *pin);
void pin_release(struct pin *pin);

/* A store comes into being whole or not at all, so a geminga.mdb that is empty has been damaged.
 * A draft is an empty store under another name, in a folder that the caller has locked. It takes
 * db_commit(), unsynced. */
enum err db_open_draft(const char *folder, struct db **draft, struct error *error);

/* An interrupted draft may be as large as the store. The caller has locked the folder. */
void folder_remove_draft(const char *folder);

/* Each closes the draft. Publishing syncs it and makes it the folder's store. */
enum err db_publish(struct db *draft, struct error *error);
void db_discard(struct db *draft);
