<?xml version="1.0" encoding="UTF-8"?>
<!-- Names the jars of Apache Pulsar 5. It is also the parent of the other files of this name. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>geminga</groupId>
  <artifactId>pulsar-5-standalone</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <properties>
    <pulsar.version>5.0.1</pulsar.version>
  </properties>

  <dependencyManagement>
    <dependencies>
      <!-- The release pins no versions for Maven, and the Jackson that Maven picks does not start. -->
      <dependency>
        <groupId>com.fasterxml.jackson</groupId>
        <artifactId>jackson-bom</artifactId>
        <version>2.21.7</version>
        <type>pom</type>
        <scope>import</scope>
      </dependency>
      <dependency>
        <groupId>io.netty</groupId>
        <artifactId>netty-bom</artifactId>
        <version>4.2.19.Final</version>
        <type>pom</type>
        <scope>import</scope>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <dependencies>
    <dependency>
      <groupId>org.apache.pulsar</groupId>
      <artifactId>pulsar-broker</artifactId>
      <version>${pulsar.version}</version>
      <exclusions>
        <!-- It asks for a jar of tests that does not resolve. -->
        <exclusion>
          <groupId>org.apache.distributedlog</groupId>
          <artifactId>distributedlog-core</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
  </dependencies>
</project>
