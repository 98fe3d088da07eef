<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>faro</groupId>
    <artifactId>faro-parent</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>faro-spark2</artifactId>
  <description>Faro's shuffle manager for Spark 2.4: the sources of faro-spark, over shims of its own</description>

  <dependencies>
    <dependency>
      <groupId>faro</groupId>
      <artifactId>faro-core</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.spark</groupId>
      <artifactId>spark-sql_2.11</artifactId>
      <version>2.4.8</version>
      <scope>provided</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <executions>
          <execution>
            <id>default-compile</id>
            <configuration>
              <compileSourceRoots>
                <root>${project.basedir}/src/main/java</root>
                <root>${project.basedir}/../spark/src/main/java</root>
              </compileSourceRoots>
              <excludes>
                <exclude>**/FaroShuffleDataIO.java</exclude>
              </excludes>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-shade-plugin</artifactId>
        <configuration>
          <relocations>
            <!-- Under Spark's names, the stand-ins would hide a later Spark's classes before it could be refused. -->
            <relocation>
              <pattern>org.apache.spark.shuffle</pattern>
              <shadedPattern>org.apache.spark.shuffle.faro</shadedPattern>
              <includes>
                <include>org.apache.spark.shuffle.Shuffle*MetricsReporter</include>
              </includes>
            </relocation>
          </relocations>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
