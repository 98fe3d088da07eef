<?xml version="1.0" encoding="UTF-8"?>
<!-- What the application master of a job with reducers needs, whatever the job says. -->
<configuration>
  <property>
    <name>mapreduce.job.reduce.slowstart.completedmaps</name>
    <value>1</value>
    <final>true</final>
    <description>A reducer reads nothing until every map has finished, so an early one only takes a map's place.</description>
  </property>
  <property>
    <name>yarn.app.mapreduce.am.job.recovery.enable</name>
    <value>false</value>
    <final>true</final>
    <description>The output of an earlier application master's maps went with it.</description>
  </property>
  <property>
    <name>mapreduce.job.ubertask.enable</name>
    <value>false</value>
    <final>true</final>
    <description>Uber mode moves each map's output file, and there is none.</description>
  </property>
</configuration>
