import * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import * as logs from 'aws-cdk-lib/aws-logs';
import { Duration } from 'aws-cdk-lib/core';
import { Construct } from 'constructs';
import { METRIC_PERIOD_MS, type MetricValues, STARTUP_FAILURE_PREFIX } from '../model/metrics';
import { InputError } from '../model/quantities';
import { checkedFor } from '../private/validation';

/** Options for `addAlarms`. */
export interface CapacityAlarmOptions {
  /**
   * What to do when an alarm goes off.
   *
   * @default - nothing; the alarms only show their state
   */
  readonly actions?: cloudwatch.IAlarmAction[];

  /**
   * How long an instance may be idle, and kept up by a live reservation, before its alarm goes off.
   * A multiple of five minutes, up to one day.
   *
   * @default Duration.hours(1)
   */
  readonly idleFor?: Duration;

  /**
   * How long a live reservation may wait for memory before its alarm goes off.
   * A multiple of five minutes, up to one day.
   *
   * @default Duration.minutes(30)
   */
  readonly waitingFor?: Duration;
}

/** The alarms that `addAlarms` creates. */
export interface CapacityAlarms {
  /** An instance failed to start. */
  readonly bootFailures: cloudwatch.Alarm;
  /** An instance lost a GPU, or joined without all of them. */
  readonly gpuFaults: cloudwatch.Alarm;
  /** A live reservation has kept an idle instance running. */
  readonly idleNodes: cloudwatch.Alarm;
  /** A live reservation has waited for memory. */
  readonly waitingMemory: cloudwatch.Alarm;
}

/** CloudWatch evaluates an alarm with periods under an hour over one day at most. */
const MAX_PERIODS = (24 * 3_600_000) / METRIC_PERIOD_MS;

/**
 * The metrics, alarms and dashboard of `HpcCapacity` and `NodeAgent`.
 *
 * A metric is made from the instances' logs, by a filter that is created when the metric is first asked for.
 * So those that you do not use cost nothing.
 */
export abstract class MonitoredNodes extends Construct {
  /** What operators call these instances. */
  public abstract readonly capacityName: string;

  /** Holds the boot and agent logs, in one stream for each instance. */
  public abstract readonly logGroup: logs.ILogGroup;

  protected constructor(
    scope: Construct,
    id: string,
    private readonly clusterName: string,
  ) {
    super(scope, id);
  }

  /**
   * MiB held by live reservations and live pools, on all instances together.
   *
   * @default - the sum over five minutes; a longer period would count each instance several times
   */
  public metricReservedMemory(props?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.reported('ReservedMemory', 'reservedMemoryMiB', props);
  }

  /**
   * MiB that live reservations want and do not hold yet, on all instances together.
   *
   * @default - the sum over five minutes; a longer period would count each instance several times
   */
  public metricWaitingMemory(props?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.reported('WaitingMemory', 'waitingMemoryMiB', props);
  }

  /**
   * Instances that have no task, and that only a live reservation keeps from being scaled in. They cost money.
   *
   * @default - the sum over five minutes; a longer period would count each instance several times
   */
  public metricIdleNodes(props?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.reported('IdleNodes', 'idleNodes', props);
  }

  /**
   * How full an instance's fullest pool is, in percent. It is reported when it moves by five points.
   *
   * @default - the maximum over five minutes
   */
  public metricPoolUse(props?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.reported('PoolUse', 'poolUsePercent', { statistic: cloudwatch.Stats.MAXIMUM, ...props });
  }

  /**
   * Times that an instance's GPUs stopped being healthy.
   *
   * @default - the sum over five minutes
   */
  public metricGpuFaults(props?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.reported('GpuFaults', 'gpuFaults', props);
  }

  /**
   * Instances that failed to start. It counts those of every capacity that shares the log group.
   *
   * @default - the sum over five minutes
   */
  public metricBootFailures(props?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.filtered('BootFailures', logs.FilterPattern.allTerms(STARTUP_FAILURE_PREFIX), '1', props);
  }

  /**
   * Seconds from an instance's power-on until it had joined the cluster. Each boot reports it once.
   *
   * @default - the maximum over five minutes
   */
  public metricTimeToJoin(props?: cloudwatch.MetricOptions): cloudwatch.Metric {
    return this.reported('TimeToJoin', 'joinSeconds', { statistic: cloudwatch.Stats.MAXIMUM, ...props });
  }

  /** Creates alarms for failed boots, GPU faults, idle instances that are kept up, and reservations that wait. */
  public addAlarms(options: CapacityAlarmOptions = {}): CapacityAlarms {
    const { actions = [], idleFor = Duration.hours(1), waitingFor = Duration.minutes(30) } = options;
    const [idle, waiting] = checkedFor(this, () => {
      this.refuseSecond('addAlarms', 'BootFailuresAlarm');
      return [periodsIn('idleFor', idleFor), periodsIn('waitingFor', waitingFor)];
    });
    const alarm = (metric: cloudwatch.Metric, evaluationPeriods: number, what: string) => {
      const created = metric.createAlarm(this, `${metric.metricName}Alarm`, {
        alarmDescription: `${what} Run: ecs-hpc status --cluster ${this.clusterName} --capacity ${this.capacityName}`,
        threshold: 1,
        evaluationPeriods,
        // A node with nothing to report is silent.
        treatMissingData: cloudwatch.TreatMissingData.NOT_BREACHING,
      });
      if (actions.length > 0) created.addAlarmAction(...actions);
      return created;
    };
    return {
      bootFailures: alarm(this.metricBootFailures(), 1, 'An instance failed to start; its log stream has the cause.'),
      gpuFaults: alarm(this.metricGpuFaults(), 1, 'An instance has a failed or missing GPU.'),
      idleNodes: alarm(this.metricIdleNodes(), idle, 'A live reservation keeps an idle instance running.'),
      waitingMemory: alarm(this.metricWaitingMemory(), waiting, 'A live reservation is waiting for memory.'),
    };
  }

  /** Creates a dashboard of all these metrics. */
  public addDashboard(): cloudwatch.Dashboard {
    checkedFor(this, () => this.refuseSecond('addDashboard', 'Dashboard'));
    const graph = (title: string, ...left: cloudwatch.Metric[]) =>
      new cloudwatch.GraphWidget({ title: `${this.capacityName}: ${title}`, left, leftYAxis: { min: 0 }, width: 12 });
    return new cloudwatch.Dashboard(this, 'Dashboard', {
      // A wider time range would otherwise lengthen the period, and with it the sums.
      periodOverride: cloudwatch.PeriodOverride.INHERIT,
      widgets: [
        [
          graph('live memory (MiB)', this.metricReservedMemory(), this.metricWaitingMemory()),
          graph('idle instances kept up by a reservation', this.metricIdleNodes()),
        ],
        [
          graph('failures', this.metricBootFailures(), this.metricGpuFaults()),
          graph('fullest pool (%)', this.metricPoolUse()),
        ],
        [
          graph(
            'time to join (s)',
            this.metricTimeToJoin({ statistic: cloudwatch.Stats.p(50), label: 'median' }),
            this.metricTimeToJoin({ label: 'slowest' }),
          ),
        ],
      ],
    });
  }

  private refuseSecond(method: string, id: string): void {
    if (this.node.tryFindChild(id)) throw new InputError(`${method}() has been called already; call it once`);
  }

  private reported(name: string, field: keyof MetricValues, props?: cloudwatch.MetricOptions): cloudwatch.Metric {
    const value = `$.metrics.${field}`;
    const pattern = logs.FilterPattern.all(
      logs.FilterPattern.stringValue('$.capacity', '=', this.capacityName),
      logs.FilterPattern.numberValue(value, '>=', 0),
    );
    return this.filtered(name, pattern, value, props);
  }

  private filtered(
    metricName: string,
    filterPattern: logs.IFilterPattern,
    metricValue: string,
    props?: cloudwatch.MetricOptions,
  ): cloudwatch.Metric {
    // In the namespace, since a filter on plain text can set no dimensions.
    const namespace = `EcsHpc/${this.clusterName}/${this.capacityName}`;
    const id = `${metricName}Filter`;
    if (!this.node.tryFindChild(id)) {
      new logs.MetricFilter(this, id, {
        logGroup: this.logGroup,
        metricNamespace: namespace,
        metricName,
        filterPattern,
        metricValue,
      });
    }
    const defaults = { statistic: cloudwatch.Stats.SUM, period: Duration.millis(METRIC_PERIOD_MS) };
    return new cloudwatch.Metric({ namespace, metricName, ...defaults, ...props }).attachTo(this);
  }
}

function periodsIn(prop: string, duration: Duration): number {
  if (duration.isUnresolved()) throw new InputError(`${prop} is not known until deployment; give a fixed duration`);
  const periods = duration.toMilliseconds() / METRIC_PERIOD_MS;
  if (Number.isInteger(periods) && periods >= 1 && periods <= MAX_PERIODS) return periods;
  throw new InputError(`${prop} is ${duration.toHumanString()}; give a multiple of five minutes, up to one day`);
}
