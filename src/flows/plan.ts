import { StalePlanError } from '../journal/index.ts';

const ATTEMPTS = 3;

/** Makes a plan, uses it and discards it. If another program changes the same files in between, it plans again. */
export async function withPlan<Plan extends { discard(): void }, Result>(
  makePlan: (attempt: number) => Promise<Plan>,
  use: (plan: Plan) => Result | Promise<Result>,
): Promise<Result> {
  for (let attempt = 1; ; attempt++) {
    const plan = await makePlan(attempt);
    try {
      return await use(plan);
    } catch (error) {
      if (!(error instanceof StalePlanError) || attempt === ATTEMPTS) throw error;
    } finally {
      plan.discard();
    }
  }
}
