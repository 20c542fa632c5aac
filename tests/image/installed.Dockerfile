ARG BASE
FROM ${BASE}
COPY geminga.deb /tmp/
RUN apt-get update -qq && apt-get install -y -qq --no-install-recommends /tmp/geminga.deb >/dev/null
