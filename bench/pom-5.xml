<?xml version="1.0" encoding="UTF-8"?>
<!-- Names the jars of Pulsar 5's pulsar-perf. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>geminga</groupId>
    <artifactId>pulsar-5-standalone</artifactId>
    <version>0</version>
    <relativePath>../tests/pulsar/pom-5.xml</relativePath>
  </parent>
  <artifactId>pulsar-5-perf</artifactId>
  <packaging>pom</packaging>

  <dependencies>
    <dependency>
      <groupId>org.apache.pulsar</groupId>
      <artifactId>pulsar-testclient</artifactId>
      <version>${pulsar.version}</version>
      <exclusions>
        <exclusion>
          <groupId>*</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
  </dependencies>
</project>
