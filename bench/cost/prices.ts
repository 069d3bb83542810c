/** List prices in USD in us-east-1, before free tiers. */
export const PRICES = {
  sqsRequest: 0.4e-6,
  /** On top, for a request whose messages have a group. */
  fairQueueRequest: 0.1e-6,
  tableWrite: 0.625e-6,
  tableRead: 0.125e-6,
  invocation: 0.2e-6,
  gigabyteSecond: 0.0000133334,
  logByte: 0.5 / 2 ** 30,
  storedLogByteMonth: 0.03 / 2 ** 30,
  /** Billed by the hour, for the hours in which a metric gets a value. */
  metricMonth: 0.3,
  alarmMetricMonth: 0.1,
  dashboardMonth: 3,
  secretMonth: 0.4,
  keyMonth: 1,
  /** Fargate's on x86, to price a pod. */
  coreHour: 0.04048,
  gigabyteHour: 0.004445,
};
