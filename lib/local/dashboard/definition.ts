import type { LocalStack } from '../stack/template.ts';
import type { Query } from './metric-math.ts';

// The template's own dashboard, in CloudWatch's "dashboard body" format.

interface LineOptions {
  id?: string;
  expression?: string;
  label?: string;
  color?: string;
  stat?: string;
  visible?: boolean;
  yAxis?: 'left' | 'right';
}

export interface Widget {
  type: string;
  /** Of 24 columns. */
  width: number;
  properties: {
    title?: string;
    markdown?: string;
    /** Namespace, name, the dimensions' names and values in turn, and then options. */
    metrics?: (string | LineOptions)[][];
    /** ARNs. */
    alarms?: string[];
    query?: string;
  };
}

export type Line = Query & LineOptions & { label: string };

export function widgetsOf(stack: LocalStack): Widget[] {
  return stack
    .resources<{ DashboardBody: string }>('AWS::CloudWatch::Dashboard')
    .flatMap(({ properties }) => JSON.parse(properties.DashboardBody).widgets);
}

export function linesOf({ properties: { metrics = [] } }: Widget): Line[] {
  return metrics.map((row): Line => {
    const options = row.find((item) => typeof item === 'object') ?? {};
    const { expression, label, stat: statistic = 'Average' } = options;
    if (expression) return { ...options, expression, label: label ?? expression };
    const [namespace = '', name = '', ...pairs] = row.filter((item) => typeof item === 'string');
    const dimensions = Object.fromEntries(
      pairs.flatMap((key, index) => (index % 2 ? [] : [[key, pairs[index + 1] ?? '']])),
    );
    return { ...options, label: label ?? name, statistic, metric: { namespace, name, dimensions } };
  });
}
