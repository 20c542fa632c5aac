/* The verbs of `geminga tokens`, which are those of `pulsar tokens`. Each returns an exit code. */
#pragma once

int tokens_create_secret_key(char **arguments);
int tokens_create_key_pair(char **arguments);
int tokens_create(char **arguments);
int tokens_show(char **arguments);
int tokens_validate(char **arguments);
int tokens_gen_doc(char **arguments);
