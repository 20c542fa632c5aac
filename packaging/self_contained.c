/* What the self-contained program must arrange for itself, since it runs on any distribution. */
#include "base/core.h"

#include <nss.h>
#include <unistd.h>

/* The system's name-service plugins are made for another C library, and could crash this one. */
static void use_built_in_lookups(void)
{
    __nss_configure_lookup("hosts", "files dns");
    __nss_configure_lookup("passwd", "files");
}

/* OpenSSL would look for the system's authorities only where Debian keeps them. */
static void find_authorities(void)
{
    static const char *const bundles[] = {
        "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Ubuntu, Alpine, Arch */
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora, RHEL */
        "/etc/ssl/ca-bundle.pem",                            /* SUSE */
    };
    for (size_t i = 0; i < LENGTH(bundles); i++)
        if (access(bundles[i], R_OK) == 0)
            setenv("SSL_CERT_FILE", bundles[i], false);
}

__attribute__((constructor)) static void prepare(void)
{
    use_built_in_lookups();
    find_authorities();
    /* The system's file may ask for OpenSSL's plugins, such as that for FIPS. */
    setenv("OPENSSL_CONF", "/dev/null", false);
}
